#include "cli/app/serve.h"

#include <unistd.h>

#include "admin/server/server.h"
#include "base/options/policy.h"
#include "cli/app/open_store.h"
#include "cli/app/process.h"
#include "cli/app/progress_line.h"
#include "cli/app/shutdown.h"
#include "cli/app/watchdog.h"
#include "cli/parser/command.h"
#include "rpc/grpc/loop.h"

enum { REDRAW_MS = 250, POLL_MS = 1000 };

/* Running --------------------------------------------------------------------------------------*/

typedef struct tally {
    size_t all, over, failed, bounded;
} tally;

static void count_task(void *context, const sl_task_view *task) {
    tally *counts = context;
    sl_task_phase phase = task->status.phase;
    counts->all++;
    counts->over += !task->has_run && task->target == SL_TARGET_RUNNING &&
                    (phase == SL_TASK_COMPLETE || phase == SL_TASK_FAILED);
    counts->failed += phase == SL_TASK_FAILED;
    counts->bounded +=
        task->config != NULL && task->config->source_type->is_bounded(task->config->source_config);
}

static tally take_tally(sl_worker *worker, const char *connector) {
    tally counts = {0};
    sl_worker_visit(worker, connector, count_task, &counts);
    return counts;
}

/* Whoever names an address for the API runs a service, which stays up to be mended through it.
 * Otherwise a lone worker with nothing left to do is of most use as an exit status. */
static bool is_done(const sl_admin *admin) {
    tally all = take_tally(admin->worker, NULL);
    if (admin->cluster != NULL || all.over < all.all)
        return false;
    const char *listen = admin->config->worker.listen;
    bool is_service = listen != NULL && *listen != '\0', has_any = false;
    SL_AUTO(sl_listings_free) sl_listings connectors = sl_registry_list(admin->registry, NULL);
    SL_FOR_EACH (connector, &connectors) {
        has_any |= connector->is_from_file;
        if (connector->is_from_file && is_service &&
            take_tally(admin->worker, connector->name).bounded == 0)
            return false;
    }
    return has_any;
}

static void reload(const sl_admin *admin, const sl_service *service) {
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    SL_AUTO(sl_config_free) sl_config checked = {.source_types = sl_source_types};
    sl_error err;
    if (sl_read_config(service->path, &spec, &checked, &err) != SL_OK) {
        sl_log(NULL, SL_LOG_ERROR, "nothing was reloaded: %s", err.message);
        return;
    }
    /* Its connectors were checked by the wrong rules, and might put secrets in a topic. */
    if (sl_is_clustered(&checked.worker) != (admin->cluster != NULL)) {
        sl_log(NULL, SL_LOG_ERROR,
               "nothing was reloaded: joining or leaving a cluster takes a restart");
        return;
    }
    if (sl_settings_digest(&spec.worker) != sl_settings_digest(&service->spec->worker))
        sl_log(NULL, SL_LOG_WARN,
               "the worker's own settings have changed, and take effect at its next start");
    if (sl_registry_load_file(admin->registry, &spec, &err) == SL_OK)
        sl_log(NULL, SL_LOG_INFO, "reloaded %s", service->path);
    else
        sl_log(NULL, SL_LOG_ERROR, "not all of %s was reloaded, so send SIGHUP again: %s",
               service->path, err.message);
}

/* Running tasks report a loss themselves. This has the store save a copy while none is running. */
static void watch_store(const sl_admin *admin) {
    sl_error err;
    if (sl_store_check_intact(admin->store, &err) != SL_OK)
        sl_log(NULL, SL_LOG_DEBUG, "%s", err.message);
}

static sl_status run_until_stop(sl_admin *admin, const sl_service *service, sl_error *err) {
    bool show_progress = service->show_progress && sl_log_has_status_line();
    sl_progress_line line = {0};
    sl_status status = SL_OK;
    while (status == SL_OK && !is_done(admin)) {
        sl_admin_poll(admin);
        if (show_progress)
            sl_progress_line_update(&line, admin->worker);
        int number = sl_process_wait(show_progress ? REDRAW_MS : POLL_MS);
        if (sl_signal_asks_to_stop(number) || (number == SIGHUP && service->path == NULL))
            break;
        if (number == SIGHUP)
            reload(admin, service);
        status = admin->cluster != NULL ? sl_cluster_poll(admin->cluster, err) : SL_OK;
        watch_store(admin);
        sl_worker_poll(admin->worker);
    }
    if (show_progress)
        sl_log_status_line("");
    return status;
}

/* Stopping -------------------------------------------------------------------------------------*/

static void report_unfinished(void *reason, const sl_task_view *connector) {
    if (connector->has_run)
        sl_log(&(sl_log_scope){.connector = connector->name}, SL_LOG_ERROR,
               "not finished %s; the next start goes on from the last commit",
               (const char *)reason);
}

/* A plugin that hangs cannot be joined. Leaving without it is as safe as a crash. */
_Noreturn static void abandon(sl_worker *worker, const char *reason) {
    sl_worker_visit(worker, NULL, report_unfinished, (void *)reason);
    _exit(SL_EXIT_FAILED);
}

static int report(const sl_error *err) {
    sl_log(NULL, SL_LOG_ERROR, "%s", err->message);
    return SL_EXIT_FAILED;
}

static void stop(sl_admin *admin, bool has_reported) {
    sl_worker *worker = admin->worker;
    sl_worker_stop(worker);
    sl_shutdown shutdown = sl_shutdown_begin(admin->config->worker.shutdown_timeout_ms);
    sl_error err;
    bool has_lost_topic =
        admin->cluster != NULL && sl_cluster_prepare_to_stop(admin->cluster, &err) != SL_OK;
    if (has_lost_topic && !has_reported)
        report(&err);
    while (sl_worker_run_count(worker, NULL) > 0) {
        const char *reason = sl_shutdown_wait(&shutdown);
        if (reason != NULL)
            abandon(worker, reason);
        sl_worker_poll(worker);
        sl_admin_poll(admin);
    }
    /* librdkafka hangs on destroying a client whose topic has been deleted. */
    if (has_lost_topic) {
        sl_cluster_leave(admin->cluster);
        _exit(SL_EXIT_FAILED);
    }
}

/* Starting -------------------------------------------------------------------------------------*/

typedef struct opening {
    sl_storage *storage;
    const sl_service *service;
    atomic_bool is_interrupted, is_over;
    sl_error err;
} opening;

static void *open_cluster(void *argument) {
    opening *self = argument;
    sl_cluster_setup setup = {.config = &self->service->config->worker,
                              .interrupted = &self->is_interrupted,
                              .wake = sl_process_wake};
    while ((self->err.status = sl_storage_open(self->storage, setup, SL_STORE_WRITE, &self->err)) ==
               SL_RETRY &&
           !atomic_load(&self->is_interrupted)) {
        sl_log(NULL, SL_LOG_WARN, "%s; trying again", self->err.message);
        sleep(1);
    }
    atomic_store(&self->is_over, true);
    sl_process_wake();
    return NULL;
}

/* Kafka may be away for any time, in which the worker must still answer its signals. SL_RETRY if
 * it was told to stop. */
static sl_status await_cluster(sl_storage *storage, const sl_service *service, sl_error *err) {
    opening self = {.storage = storage, .service = service};
    pthread_t thread = sl_thread_start("sl-opening", open_cluster, &self);
    while (!atomic_load(&self.is_over))
        if (sl_signal_asks_to_stop(sl_process_wait(POLL_MS)))
            atomic_store(&self.is_interrupted, true);
    pthread_join(thread, NULL);
    *err = self.err;
    return atomic_load(&self.is_interrupted) ? SL_RETRY : err->status;
}

static sl_status take_up_work(sl_admin *admin, const sl_service *service, sl_server *server,
                              sl_error *err) {
    SL_TRY(sl_registry_load_file(admin->registry, service->spec, err));
    if (admin->cluster != NULL)
        SL_TRY(sl_cluster_join(admin->cluster, admin->registry, admin->worker, err));
    atomic_store(&admin->is_ready, true);
    return admin->cluster == NULL ? sl_server_start(server, err) : SL_OK;
}

static int run_worker(sl_admin *admin, const sl_service *service, sl_server **server) {
    admin->worker = sl_worker_start(
        (sl_worker_setup){admin->config, admin->store, sl_rpc_loop_new, sl_process_wake});
    admin->registry = sl_registry_new((sl_registry_setup){
        admin->config, admin->store, admin->worker, admin->policy,
        admin->cluster != NULL ? sl_cluster_is_assigned : NULL, admin->cluster});
    sl_error err;
    int exit_status = SL_EXIT_DONE;
    if (take_up_work(admin, service, *server, &err) != SL_OK ||
        run_until_stop(admin, service, &err) != SL_OK)
        exit_status = report(&err);
    stop(admin, exit_status != SL_EXIT_DONE);
    /* In a cluster, a failed task is for its next worker to answer for. */
    if (admin->cluster != NULL)
        sl_cluster_leave(admin->cluster);
    else if (take_tally(admin->worker, NULL).failed > 0)
        exit_status = SL_EXIT_FAILED;
    else if (sl_store_check_intact(admin->store, &err) != SL_OK)
        exit_status = report(&err);
    sl_server_close(server);
    sl_registry_free(&admin->registry);
    sl_worker_join(admin->worker);
    return exit_status;
}

static int serve(const sl_service *service) {
    const sl_worker_config *config = &service->config->worker;
    SL_AUTO(sl_string_list_free) sl_string_list private_paths = {0};
    sl_policy policy = sl_api_policy(config, service->path, &private_paths);
    SL_AUTO(sl_storage_close) sl_storage storage = {0};
    SL_AUTO(sl_admin_destroy) sl_admin admin = {.config = service->config, .policy = &policy};
    sl_admin_init(&admin);
    SL_AUTO(sl_server_close) sl_server *server = NULL;
    sl_error err;
    if (!sl_is_clustered(config) && sl_storage_open(&storage, (sl_cluster_setup){.config = config},
                                                    service->store_mode, &err) != SL_OK)
        return report(&err);
    if (sl_server_open(&admin, &server, &err) != SL_OK)
        return report(&err);
    /* So that probes learn that it is starting. */
    if (sl_is_clustered(config)) {
        if (sl_server_start(server, &err) != SL_OK)
            return report(&err);
        sl_status status = await_cluster(&storage, service, &err);
        if (status != SL_OK)
            return status == SL_RETRY ? SL_EXIT_DONE : report(&err);
    }
    admin.store = storage.store;
    admin.cluster = storage.cluster;
    return run_worker(&admin, service, &server);
}

int sl_serve(const sl_service *service) {
    sl_watchdog_set_timeout(service->config->worker.shutdown_timeout_ms);
    sl_services_start();
    int exit_status = serve(service);
    sl_services_stop();
    return exit_status;
}
