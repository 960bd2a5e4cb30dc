#include "engine/task/task.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "engine/recovery/staged_output.h"

enum { STEP_MS = 200, FIRST_RETRY_MS = 500, LONGEST_RETRY_MS = 30000 };

struct sl_connector {
    sl_pipeline_setup setup;
    sl_log_scope log;
    sl_signals signals;
    pthread_t thread;
    void (*on_over)(void);
    bool left_unfinished; /* The last pipeline that opened did not close cleanly. */

    sl_monitor monitor; /* Guards status. */
    sl_connector_status status;
};

static void set_status(sl_connector *connector, sl_connector_phase phase,
                       const sl_pipeline_status *run) {
    SL_LOCKED(&connector->monitor);
    connector->status.phase = phase;
    connector->status.run = *run;
    if (phase != SL_CONNECTOR_RETRYING && phase != SL_CONNECTOR_FAILED)
        connector->status.error.status = SL_OK;
}

static bool is_stopping(const sl_connector *connector) {
    return atomic_load(&connector->signals.stopping);
}

/* Gives SL_RETRY only if the log has promised another try. */
static sl_status report(sl_connector *connector, const sl_pipeline_status *run,
                        const sl_error *err) {
    sl_monitor_lock(&connector->monitor);
    connector->status.error = *err;
    sl_monitor_unlock(&connector->monitor);
    if (err->status != SL_RETRY || is_stopping(connector)) {
        sl_log(&connector->log, SL_LOG_ERROR, "%s", err->message);
        return SL_FATAL;
    }
    if (run->expires_ms == 0)
        sl_log(&connector->log, SL_LOG_WARN, "%s; trying again", err->message);
    else
        sl_log(&connector->log, SL_LOG_WARN,
               "%s; trying again. Changes will pass out of retention in %s", err->message,
               sl_duration_format(SL_MAX(run->expires_ms - sl_clock_ms(), 0)).text);
    return err->status;
}

static sl_status drive(sl_connector *connector, sl_pipeline *pipeline, sl_pipeline_status *run,
                       sl_error *err) {
    for (int64_t next_check_ms = 0; !is_stopping(connector);) {
        /* A quiet stream may not commit for minutes, and must not look healthy meanwhile. */
        if (sl_clock_ms() >= next_check_ms) {
            SL_TRY(sl_store_check_intact(connector->setup.store, err));
            next_check_ms = sl_clock_ms() + STEP_MS;
        }
        SL_TRY(sl_pipeline_step(pipeline, run, err));
        if (run->complete)
            break;
        set_status(connector, SL_CONNECTOR_RUNNING, run);
        sl_signals_wait(&connector->signals, sl_clock_ms() + STEP_MS);
    }
    return SL_OK;
}

/* Logs its own failure. */
static sl_status run_pipeline(sl_connector *connector, sl_pipeline_status *run) {
    sl_error err;
    sl_pipeline *pipeline;
    *run = (sl_pipeline_status){.committed_floor = run->committed_floor,
                                .first_floor = run->committed_floor,
                                .expires_ms = run->expires_ms,
                                .clock_offset = run->clock_offset,
                                .end = run->end};
    if (sl_pipeline_open(connector->setup, &pipeline, run, &err) != SL_OK)
        return err.status == SL_RETRY && is_stopping(connector) ? SL_OK
                                                                : report(connector, run, &err);

    /* Reported before closing, which a sink may hold up. */
    sl_status status =
        drive(connector, pipeline, run, &err) == SL_OK ? SL_OK : report(connector, run, &err);
    if (sl_pipeline_close(pipeline, run, &err) > status)
        status = report(connector, run, &err);
    connector->left_unfinished = status != SL_OK;
    return status;
}

static void pause_for(sl_connector *connector, int64_t delay_ms) {
    int64_t deadline_ms = sl_clock_ms() + delay_ms;
    while (!is_stopping(connector) && sl_clock_ms() < deadline_ms)
        sl_signals_wait(&connector->signals, deadline_ms);
}

static sl_connector_phase run_until_over(sl_connector *connector, sl_pipeline_status *run) {
    sl_backoff backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS};
    while (!is_stopping(connector)) {
        sl_status status = run_pipeline(connector, run);
        /* A stop may cut short the delivery of a stream that was read to its end. */
        if (status == SL_OK)
            return run->complete && !is_stopping(connector) ? SL_CONNECTOR_COMPLETE
                                                            : SL_CONNECTOR_STOPPED;
        if (status == SL_FATAL)
            return SL_CONNECTOR_FAILED;
        if (run->committed_floor > run->first_floor)
            backoff.failures = 0;
        set_status(connector, SL_CONNECTOR_RETRYING, run);
        sl_meters_add(connector->setup.meters, 0, 1, 0);
        pause_for(connector, sl_backoff_next(&backoff));
    }
    return SL_CONNECTOR_STOPPED;
}

static void log_end(const sl_connector *connector, sl_connector_phase phase,
                    const sl_pipeline_status *run) {
    if (phase == SL_CONNECTOR_COMPLETE && run->end == SL_TIME_MAX)
        sl_log(&connector->log, SL_LOG_INFO,
               "complete: the pass is delivered; this run read %" PRIu64 " rows",
               run->changes_read);
    else if (phase == SL_CONNECTOR_COMPLETE)
        sl_log(&connector->log, SL_LOG_INFO,
               "complete: every change up to %s is delivered; this run read %" PRIu64,
               sl_time_format(run->end).text, run->changes_read);
    else if (run->read_floor > 0)
        sl_log(&connector->log, SL_LOG_INFO,
               "stopped%s with the watermark at %s; this run read %" PRIu64 " changes",
               run->end != SL_TIME_MAX ? " short of its end," : "",
               sl_time_format(run->committed_floor - 1).text, run->changes_read);
}

static sl_connector_phase finish_leftovers(sl_connector *connector) {
    const sl_pipeline_setup *setup = &connector->setup;
    sl_error err;
    if (sl_leftovers_finish(setup->config, setup->store, &connector->signals, &err) == SL_OK) {
        sl_log(&connector->log, SL_LOG_INFO, "finished the output that its last run had left");
        return SL_CONNECTOR_STOPPED;
    }
    sl_error_prepend(&err,
                     "its last run's output stays unfinished until it is restarted or resumed");
    err.status = SL_FATAL;
    report(connector, &(sl_pipeline_status){0}, &err);
    return SL_CONNECTOR_FAILED;
}

static void *run_thread(void *argument) {
    sl_connector *connector = argument;
    sl_pipeline_status run = sl_connector_get_status(connector).run;
    sl_connector_phase phase = connector->setup.only_finishes ? finish_leftovers(connector)
                                                              : run_until_over(connector, &run);
    if (phase == SL_CONNECTOR_STOPPED && connector->left_unfinished) {
        sl_log(
            &connector->log, SL_LOG_ERROR,
            "stopped while a sink was failing, so its output is unfinished until the next start");
        phase = SL_CONNECTOR_FAILED;
    }
    log_end(connector, phase, &run);
    set_status(connector, phase, &run);
    connector->on_over();
    return NULL;
}

sl_connector *sl_connector_start(sl_pipeline_setup setup, const sl_pipeline_status *before,
                                 void (*on_over)(void)) {
    sl_connector *connector = sl_alloc(sizeof *connector);
    connector->setup = setup;
    connector->setup.signals = &connector->signals;
    connector->log = sl_connector_log_scope(setup.config);
    connector->status.run = *before;
    connector->on_over = on_over;
    sl_signals_init(&connector->signals);
    sl_monitor_init(&connector->monitor);
    connector->thread = sl_thread_start("sl-connector", run_thread, connector);
    return connector;
}

void sl_connector_stop(sl_connector *connector) {
    sl_signals_stop(&connector->signals);
}

void sl_connector_join(sl_connector *connector) {
    pthread_join(connector->thread, NULL);
    sl_signals_destroy(&connector->signals);
    sl_monitor_destroy(&connector->monitor);
    free(connector);
}

sl_connector_status sl_connector_get_status(sl_connector *connector) {
    SL_LOCKED(&connector->monitor);
    return connector->status;
}

int64_t sl_connector_lag_ms(const sl_connector_status *status, sl_time floor) {
    if (floor == 0 || status->phase == SL_CONNECTOR_COMPLETE)
        return -1;
    return SL_MAX(sl_clock_wall() + status->run.clock_offset - floor, 0) / SL_MILLISECOND;
}
