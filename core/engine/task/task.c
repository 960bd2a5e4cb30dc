#include "engine/task/task.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "engine/recovery/staged_output.h"

enum { STEP_MS = 200, COPYING_STEP_MS = 20, FIRST_RETRY_MS = 500, LONGEST_RETRY_MS = 30000 };

struct sl_task {
    sl_pipeline_setup setup;
    sl_log_scope log;
    sl_task_events task_events;
    pthread_t thread;
    void (*on_over)(void);
    bool left_unfinished; /* The last pipeline that opened did not close cleanly. */

    sl_monitor monitor; /* Guards status. */
    sl_task_status status;
};

static void set_status(sl_task *task, sl_task_phase phase, const sl_pipeline_status *run) {
    SL_LOCKED(&task->monitor);
    /* A task starts once and ends once. In between, it may go from any phase to any other. */
    SL_ASSERT(phase != SL_TASK_STARTING && !sl_task_is_over(task->status.phase));
    task->status.phase = phase;
    task->status.run = *run;
    if (phase != SL_TASK_RETRYING && phase != SL_TASK_FAILED)
        task->status.error.status = SL_OK;
}

static bool is_stopping(const sl_task *task) {
    return atomic_load(&task->task_events.stopping);
}

/* Gives SL_RETRY only if the log has promised another try. */
static sl_status report(sl_task *task, const sl_pipeline_status *run, const sl_error *err) {
    sl_monitor_lock(&task->monitor);
    task->status.error = *err;
    sl_monitor_unlock(&task->monitor);
    if (err->status != SL_RETRY || is_stopping(task)) {
        sl_log(&task->log, SL_LOG_ERROR, "%s", err->message);
        return SL_FATAL;
    }
    if (run->expires_ms == 0)
        sl_log(&task->log, SL_LOG_WARN, "%s; trying again", err->message);
    else
        sl_log(&task->log, SL_LOG_WARN,
               "%s; trying again. Changes will pass out of retention in %s", err->message,
               sl_duration_format(SL_MAX(run->expires_ms - sl_clock_ms(), 0)).text);
    return err->status;
}

static sl_status drive(sl_task *task, sl_pipeline *pipeline, sl_pipeline_status *run,
                       sl_error *err) {
    for (int64_t next_check_ms = 0; !is_stopping(task);) {
        /* A quiet stream may not commit for minutes, and must not look healthy meanwhile. */
        if (sl_clock_ms() >= next_check_ms) {
            SL_TRY(sl_store_check_intact(task->setup.store, err));
            next_check_ms = sl_clock_ms() + STEP_MS;
        }
        SL_TRY(sl_pipeline_step(pipeline, run, err));
        if (run->complete || run->must_replan)
            break;
        set_status(task, SL_TASK_RUNNING, run);
        /* Nothing wakes this thread when the stream passes the time that rows wait for. */
        sl_task_events_wait(&task->task_events,
                            sl_clock_ms() + (run->copying.is_active ? COPYING_STEP_MS : STEP_MS));
    }
    return SL_OK;
}

/* Logs its own failure. */
static sl_status run_pipeline(sl_task *task, sl_pipeline_status *run) {
    sl_error err;
    sl_pipeline *pipeline;
    *run = (sl_pipeline_status){.committed_low_watermark = run->committed_low_watermark,
                                .first_low_watermark = run->committed_low_watermark,
                                .expires_ms = run->expires_ms,
                                .clock_offset = run->clock_offset,
                                .must_replan = run->must_replan,
                                .changes_read = run->must_replan ? run->changes_read : 0,
                                .copies = run->copies,
                                .end = run->end};
    if (sl_pipeline_open(task->setup, &pipeline, run, &err) != SL_OK)
        return err.status == SL_RETRY && is_stopping(task) ? SL_OK : report(task, run, &err);

    /* Reported before closing, which a sink may hold up. */
    sl_status status = drive(task, pipeline, run, &err) == SL_OK ? SL_OK : report(task, run, &err);
    if (sl_pipeline_close(pipeline, run, &err) > status)
        status = report(task, run, &err);
    task->left_unfinished = status != SL_OK;
    return status;
}

static void pause_for(sl_task *task, int64_t delay_ms) {
    int64_t deadline_ms = sl_clock_ms() + delay_ms;
    while (!is_stopping(task) && sl_clock_ms() < deadline_ms)
        sl_task_events_wait(&task->task_events, deadline_ms);
}

static sl_task_phase run_until_over(sl_task *task, sl_pipeline_status *run) {
    sl_backoff backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS};
    while (!is_stopping(task)) {
        sl_status status = run_pipeline(task, run);
        if (status == SL_OK && run->must_replan)
            continue;
        /* A stop may cut short the delivery of a stream that was read to its end. */
        if (status == SL_OK)
            return run->complete && !is_stopping(task) ? SL_TASK_COMPLETE : SL_TASK_STOPPED;
        if (status == SL_FATAL)
            return SL_TASK_FAILED;
        if (run->committed_low_watermark > run->first_low_watermark)
            backoff.failures = 0;
        set_status(task, SL_TASK_RETRYING, run);
        sl_metrics_add(task->setup.metrics, 0, 1, 0);
        pause_for(task, sl_backoff_next(&backoff));
    }
    return SL_TASK_STOPPED;
}

static void log_end(const sl_task *task, sl_task_phase phase, const sl_pipeline_status *run) {
    if (phase == SL_TASK_COMPLETE && run->end == SL_TIME_MAX)
        sl_log(&task->log, SL_LOG_INFO,
               "complete: the pass is delivered; this run read %" PRIu64 " rows",
               run->changes_read);
    else if (phase == SL_TASK_COMPLETE)
        sl_log(&task->log, SL_LOG_INFO,
               "complete: every change up to %s is delivered; this run read %" PRIu64,
               sl_time_format(run->end).text, run->changes_read);
    else if (run->read_low_watermark > 0)
        sl_log(&task->log, SL_LOG_INFO,
               "stopped%s with the watermark at %s; this run read %" PRIu64 " changes",
               run->end != SL_TIME_MAX ? " short of its end," : "",
               sl_time_format(run->committed_low_watermark - 1).text, run->changes_read);
}

static sl_task_phase finish_staged_output(sl_task *task) {
    const sl_pipeline_setup *setup = &task->setup;
    sl_error err;
    if (sl_staged_output_finish(setup->config, setup->store, &task->task_events, &err) == SL_OK) {
        sl_log(&task->log, SL_LOG_INFO, "finished the output that its last run had left");
        return SL_TASK_STOPPED;
    }
    sl_error_prepend(&err,
                     "its last run's output stays unfinished until it is restarted or resumed");
    err.status = SL_FATAL;
    report(task, &(sl_pipeline_status){0}, &err);
    return SL_TASK_FAILED;
}

static void *run_thread(void *argument) {
    sl_task *task = argument;
    sl_pipeline_status run = sl_task_get_status(task).run;
    sl_task_phase phase =
        task->setup.only_finishes ? finish_staged_output(task) : run_until_over(task, &run);
    if (phase == SL_TASK_STOPPED && task->left_unfinished) {
        sl_log(
            &task->log, SL_LOG_ERROR,
            "stopped while a sink was failing, so its output is unfinished until the next start");
        phase = SL_TASK_FAILED;
    }
    log_end(task, phase, &run);
    set_status(task, phase, &run);
    task->on_over();
    return NULL;
}

sl_task *sl_task_start(sl_pipeline_setup setup, const sl_pipeline_status *before,
                       void (*on_over)(void)) {
    sl_task *task = sl_alloc(sizeof *task);
    task->setup = setup;
    task->setup.task_events = &task->task_events;
    task->log = sl_connector_log_scope(setup.config);
    task->status.run = *before;
    task->on_over = on_over;
    sl_task_events_init(&task->task_events);
    sl_monitor_init(&task->monitor);
    task->thread = sl_thread_start("sl-task", run_thread, task);
    return task;
}

void sl_task_stop(sl_task *task) {
    sl_task_events_stop(&task->task_events);
}

void sl_task_join(sl_task *task) {
    pthread_join(task->thread, NULL);
    sl_task_events_destroy(&task->task_events);
    sl_monitor_destroy(&task->monitor);
    free(task);
}

sl_task_status sl_task_get_status(sl_task *task) {
    SL_LOCKED(&task->monitor);
    return task->status;
}

int64_t sl_task_lag_ms(const sl_task_status *status, sl_time low_watermark) {
    if (low_watermark == 0 || status->phase == SL_TASK_COMPLETE)
        return -1;
    return SL_MAX(sl_clock_wall() + status->run.clock_offset - low_watermark, 0) / SL_MILLISECOND;
}
