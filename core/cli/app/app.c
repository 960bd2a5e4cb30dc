#include "cli/app/app.h"

#include "cli/app/watchdog.h"
#include "cluster/client.h"
#include "engine/sink/host.h"
#include "rpc/auth/tokens.h"
#include "rpc/grpc/loop.h"
#include "spanner/query/source.h"
#include "spanner/stream/source.h"

const sl_source_type *const sl_source_types[] = {&sl_change_stream_source, &sl_query_source, NULL};

void sl_app_start_services(void) {
    /* A connection that closes is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    sl_rpc_init();
    sl_tokens_start();
    sl_host_use_tokens(sl_tokens_get);
    sl_cluster_client_use_tokens(sl_tokens_get);
}

void sl_app_stop_services(void) {
    sl_tokens_stop();
    sl_rpc_shutdown();
}

static void make_api_policy(sl_app *app) {
    const sl_worker_config *worker = &app->config.worker;
    sl_string_list *paths = &app->private_paths;
    const char *own[] = {worker->state_dir, worker->schema_path, worker->api.tls_key, app->path};
    for (size_t i = 0; i < SL_COUNT(own); i++)
        if (own[i] != NULL)
            sl_string_list_add(paths, sl_text(own[i]));
    for (size_t i = 0; i < worker->plugin_path.count; i++)
        sl_string_list_add(paths, sl_text(worker->plugin_path.items[i]));
    sl_strings hidden = {(const char *const *)paths->items, paths->count};
    app->api_policy =
        (sl_policy){worker->allowed_paths, worker->allowed_env, worker->allowed_endpoints, hidden};
}

sl_status sl_app_make_config(sl_app *app, sl_error *err) {
    const sl_worker_config *worker = &app->config.worker;
    app->config.source_types = sl_source_types;
    app->config.plugins.host = &sl_host_table;
    SL_TRY(sl_config_make(&app->config, &app->spec, err));
    if (sl_is_clustered(worker) &&
        sl_cluster_client_check_properties(&worker->cluster, err) != SL_OK)
        return sl_settings_locate(&app->spec.worker, "cluster.properties", "worker", err);
    make_api_policy(app);
    return SL_OK;
}

sl_status sl_app_read(sl_app *app, const char *path, sl_error *err) {
    app->path = path;
    SL_TRY(sl_config_spec_read(path, &app->spec, err));
    return sl_app_make_config(app, err);
}

static void start(sl_app *app) {
    sl_watchdog_set_timeout(app->config.worker.shutdown_timeout_ms);
    sl_app_start_services();
    app->is_started = true;
}

void sl_app_start(sl_app *app) {
    start(app);
    /* A worker runs unattended. `tail`, which has no file, says at once what is missing. */
    if (app->path != NULL)
        sl_tokens_outwait_metadata_server();
}

bool sl_app_open(sl_app *app, const char *path) {
    sl_error err;
    if (sl_app_read(app, path, &err) != SL_OK) {
        sl_complain(SL_EXIT_USAGE, "%s", err.message);
        return false;
    }
    sl_log_configure(app->config.worker.log_level, (sl_log_format)app->config.worker.log_format);
    start(app);
    return true;
}

void sl_app_close(sl_app *app) {
    sl_app_close_store(app);
    if (app->is_started)
        sl_app_stop_services();
    sl_config_free(&app->config);
    sl_config_spec_free(&app->spec);
    sl_string_list_free(&app->private_paths);
}

sl_status sl_app_open_store(sl_app *app, sl_store_mode mode, sl_error *err) {
    if (!sl_is_clustered(&app->config.worker))
        return sl_store_open(app->config.worker.state_dir, mode, &app->store, err);
    app->cluster_setup.config = &app->config.worker;
    app->cluster_setup.is_read_only = mode == SL_STORE_READ;
    SL_TRY(sl_cluster_open(app->cluster_setup, &app->cluster, err));
    app->store = sl_cluster_store(app->cluster);
    return SL_OK;
}

void sl_app_close_store(sl_app *app) {
    if (app->cluster == NULL)
        sl_store_close(app->store);
    sl_cluster_close(&app->cluster);
    app->store = NULL;
}
