#include "cli/app/serve.h"

#include <unistd.h>

#include "admin/housekeeping.h"
#include "admin/server/server.h"
#include "cli/app/progress_line.h"
#include "cli/app/reloader.h"
#include "cli/app/shutdown.h"
#include "rpc/grpc/loop.h"

enum { REDRAW_MS = 250, POLL_MS = 1000 };

/* Running --------------------------------------------------------------------------------------*/

typedef struct task_counts {
    size_t all, over, failed, bounded;
} task_counts;

static void count_task(void *context, const sl_task_view *task) {
    task_counts *counts = context;
    sl_task_phase phase = task->status.phase;
    counts->all++;
    counts->over += !task->has_run && task->target == SL_TARGET_RUNNING &&
                    (phase == SL_TASK_COMPLETE || phase == SL_TASK_FAILED);
    counts->failed += phase == SL_TASK_FAILED;
    counts->bounded +=
        task->config != NULL && task->config->source_type->is_bounded(task->config->source_config);
}

static task_counts count_tasks(sl_worker *worker, const char *connector) {
    task_counts counts = {0};
    sl_worker_visit(worker, connector, count_task, &counts);
    return counts;
}

/* A lone worker exits once all its tasks have completed or failed. But if worker.listen is set and
 * the file has an unbounded connector, it is a service, and stays up to be repaired through the
 * API. */
static bool is_done(const sl_admin *admin) {
    task_counts all = count_tasks(admin->worker, NULL);
    if (admin->cluster != NULL || all.over < all.all)
        return false;
    const char *listen = admin->config->worker.listen;
    bool is_service = listen != NULL && *listen != '\0', has_any = false;
    SL_AUTO(sl_listings_free) sl_listings connectors = sl_registry_list(admin->registry, NULL);
    SL_FOR_EACH (connector, &connectors) {
        has_any |= connector->is_from_file;
        if (connector->is_from_file && is_service &&
            count_tasks(admin->worker, connector->name).bounded == 0)
            return false;
    }
    return has_any;
}

/* Running tasks notice if the store's file is lost. This check makes the store save a copy even
 * while no task runs. */
static void watch_store(const sl_admin *admin) {
    sl_error err;
    if (sl_store_check_intact(admin->store, &err) != SL_OK)
        sl_log(NULL, SL_LOG_DEBUG, "%s", err.message);
}

static sl_status run_until_stop(sl_admin *admin, const sl_app *app, bool show_progress,
                                sl_error *err) {
    sl_progress_line line = {0};
    sl_status status = SL_OK;
    while (status == SL_OK && !is_done(admin)) {
        sl_housekeeping_poll(admin);
        if (show_progress)
            sl_progress_line_update(&line, admin->worker);
        int number = sl_process_wait(show_progress ? REDRAW_MS : POLL_MS);
        if (sl_signal_asks_to_stop(number) || (number == SIGHUP && app->path == NULL))
            break;
        if (number == SIGHUP)
            sl_reloader_reload(admin->reloader);
        status = admin->cluster != NULL ? sl_cluster_poll(admin->cluster, err) : SL_OK;
        watch_store(admin);
        sl_worker_poll(admin->worker);
    }
    if (show_progress)
        sl_log_status_line("");
    return status;
}

/* Stopping -------------------------------------------------------------------------------------*/

static void add_if_running(void *names, const sl_task_view *task) {
    if (task->has_run)
        sl_string_list_add(names, sl_text(task->name));
}

/* A plugin that hangs cannot be joined. Leaving without it is as safe as a crash. */
_Noreturn static void abandon(sl_worker *worker, const char *reason) {
    sl_string_list names = {0};
    sl_worker_visit(worker, NULL, add_if_running, &names);
    SL_FOR_EACH (name, &names)
        sl_log(&(sl_log_scope){.connector = *name}, SL_LOG_ERROR,
               "not finished %s; the next start goes on from the last commit", reason);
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
        sl_housekeeping_poll(admin);
    }
    /* librdkafka hangs on destroying a client whose topic has been deleted. */
    if (has_lost_topic) {
        sl_cluster_leave(admin->cluster);
        _exit(SL_EXIT_FAILED);
    }
}

/* Starting -------------------------------------------------------------------------------------*/

typedef struct opening {
    sl_app *app;
    atomic_bool *is_interrupted;
    sl_error *err;
} opening;

static void open_cluster(void *context) {
    const opening *self = context;
    while ((self->err->status = sl_app_open_store(self->app, SL_STORE_WRITE, self->err)) ==
               SL_RETRY &&
           !atomic_load(self->is_interrupted)) {
        sl_log(NULL, SL_LOG_WARN, "%s; trying again", self->err->message);
        sleep(1);
    }
}

static void interrupt_opening(void *context) {
    atomic_store(((opening *)context)->is_interrupted, true);
}

/* Kafka may be away for any time, in which the worker must still answer its signals. SL_RETRY if
 * it was told to stop. */
static sl_status await_cluster(sl_app *app, sl_error *err) {
    static atomic_bool is_interrupted;
    app->cluster_setup =
        (sl_cluster_setup){.interrupted = &is_interrupted, .wake = sl_process_wake};
    sl_process_await(open_cluster, interrupt_opening, &(opening){app, &is_interrupted, err});
    return atomic_load(&is_interrupted) ? SL_RETRY : err->status;
}

static sl_status start_connectors(sl_admin *admin, const sl_app *app, sl_server *server,
                                  sl_error *err) {
    SL_TRY(sl_registry_load_file(admin->registry, &app->spec, err));
    if (admin->cluster != NULL)
        SL_TRY(sl_cluster_join(admin->cluster, admin->registry, admin->worker, err));
    atomic_store(&admin->is_ready, true);
    return admin->cluster == NULL ? sl_server_start(server, err) : SL_OK;
}

static int run_worker(sl_admin *admin, const sl_app *app, bool show_progress, sl_server **server) {
    admin->worker = sl_worker_start(
        (sl_worker_setup){admin->config, admin->store, sl_rpc_loop_new, sl_process_wake});
    admin->registry = sl_registry_new((sl_registry_setup){
        admin->config, admin->store, admin->worker, admin->policy,
        admin->cluster != NULL ? sl_cluster_is_assigned : NULL, admin->cluster});
    sl_error err;
    int exit_status = SL_EXIT_DONE;
    if (start_connectors(admin, app, *server, &err) != SL_OK ||
        run_until_stop(admin, app, show_progress, &err) != SL_OK)
        exit_status = report(&err);
    stop(admin, exit_status != SL_EXIT_DONE);
    /* In a cluster a failed task moves on, so it does not decide this worker's exit status. */
    if (admin->cluster != NULL)
        sl_cluster_leave(admin->cluster);
    else if (count_tasks(admin->worker, NULL).failed > 0)
        exit_status = SL_EXIT_FAILED;
    else if (sl_store_check_intact(admin->store, &err) != SL_OK)
        exit_status = report(&err);
    sl_server_close(server);
    sl_registry_free(&admin->registry);
    sl_worker_join(admin->worker);
    return exit_status;
}

int sl_serve(sl_app *app, bool show_progress) {
    const sl_worker_config *config = &app->config.worker;
    sl_store_mode mode = app->path != NULL ? SL_STORE_WRITE : SL_STORE_MEMORY;
    sl_app_start(app);
    SL_AUTO(sl_reloader_destroy) sl_reloader reloader;
    SL_AUTO(sl_admin_destroy)
    sl_admin admin = {.config = &app->config,
                      .policy = &app->api_policy,
                      .reload_if_edited = sl_reloader_reload_if_edited,
                      .reloader = &reloader};
    sl_admin_init(&admin);
    sl_reloader_init(&reloader, &admin, app);
    SL_AUTO(sl_server_close) sl_server *server = NULL;
    sl_error err;
    if (!sl_is_clustered(config) && sl_app_open_store(app, mode, &err) != SL_OK)
        return report(&err);
    if (sl_server_open(&admin, &server, &err) != SL_OK)
        return report(&err);
    /* A clustered worker serves before it has a store, so that probes learn that it is starting. */
    if (sl_is_clustered(config)) {
        if (sl_server_start(server, &err) != SL_OK)
            return report(&err);
        sl_status status = await_cluster(app, &err);
        if (status != SL_OK)
            return status == SL_RETRY ? SL_EXIT_DONE : report(&err);
    }
    admin.store = app->store;
    admin.cluster = app->cluster;
    return run_worker(&admin, app, show_progress && sl_log_has_status_line(), &server);
}
