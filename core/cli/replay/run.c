#include "cli/replay/run.h"

#include <unistd.h>

#include "cli/app/process.h"
#include "cli/app/shutdown.h"
#include "cli/parser/command.h"
#include "cli/replay/report.h"
#include "rpc/grpc/loop.h"

enum { REDRAW_MS = 250 };

static void announce(const sl_replay_plan *plan) {
    sl_log_scope log = {.connector = plan->connector.name};
    sl_log(&log, SL_LOG_INFO, "replay %s sends the changes from %s to %s again; its state is in %s",
           plan->name, sl_time_format(plan->request.from).text,
           sl_time_format(plan->request.to).text, plan->worker.state_dir);
    SL_FOR_EACH (sink, &plan->connector.sinks) {
        log.sink = sink->name;
        if (strcmp(sink->type, "file") != 0)
            sl_log(&log, SL_LOG_WARN,
                   "replayed changes arrive after newer ones to the same rows: a consumer must "
                   "compare ids");
    }
}

/* SIGHUP is passed over: it is meant for a worker, or says only that a terminal has closed. */
static void watch(const sl_replay_plan *plan, sl_task *connector, sl_metrics *metrics) {
    sl_replay_progress progress = {.plan = plan};
    for (;;) {
        sl_task_status status = sl_task_get_status(connector);
        if (sl_task_is_over(status.phase))
            break;
        sl_replay_show_progress(&progress, &status, metrics);
        if (sl_signal_asks_to_stop(sl_process_wait(REDRAW_MS)))
            break;
    }
    if (sl_log_has_status_line())
        sl_log_status_line("");
}

/* Gives the phase that it ended in. */
static sl_task_phase stop(const sl_replay_plan *plan, sl_task *connector) {
    sl_task_stop(connector);
    sl_shutdown shutdown = sl_shutdown_begin(plan->worker.shutdown_timeout_ms);
    sl_task_phase phase;
    while (!sl_task_is_over(phase = sl_task_get_status(connector).phase)) {
        const char *reason = sl_shutdown_wait(&shutdown);
        /* A plugin that hangs cannot be joined. Leaving without it is as safe as a crash. */
        if (reason != NULL) {
            sl_log(&(sl_log_scope){.connector = plan->connector.name}, SL_LOG_ERROR,
                   "not finished %s; the same command goes on from the last commit", reason);
            _exit(SL_EXIT_FAILED);
        }
    }
    return phase;
}

bool sl_replay_run(const sl_replay_plan *plan, sl_store *store, sl_metrics *metrics) {
    announce(plan);
    size_t threads = (size_t)plan->worker.threads;
    atomic_size_t memory_bytes = (size_t)plan->worker.memory_bytes;
    sl_pipeline_setup setup = {
        .config = &plan->connector,
        .pool = sl_pool_start(threads > 0 ? threads : sl_available_cores(), sl_rpc_loop_new),
        .store = store,
        .metrics = metrics,
        .memory_bytes = &memory_bytes};
    sl_task *connector = sl_task_start(setup, &(sl_pipeline_status){0}, sl_process_wake);
    watch(plan, connector, metrics);
    sl_task_phase phase = stop(plan, connector);
    sl_task_join(connector);
    sl_pool_stop(setup.pool);
    return phase == SL_TASK_COMPLETE;
}
