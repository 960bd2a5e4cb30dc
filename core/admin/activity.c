#include "admin/activity.h"

#include "base/text/quantity.h"

enum {
    LEAST_TROUBLE_MS = 1000, /* A call that succeeds when it is tried again is no news. */
    SLOW_START_MS = 5000,
};

const char *const sl_activity_names[] = {"starting", "flowing",  "idle",      "stuck",
                                         "retrying", "stopping", "paused",    "stopped",
                                         "complete", "failed",   "unassigned"};

static bool has_changes(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    return sl_metrics_rate(metrics) > 0 || metrics->changes_read > metrics->sampled_changes;
}

static bool is_in_trouble(const sl_task_view *task) {
    SL_AUTO_FREE char *error = sl_activity_error(task);
    return error != NULL;
}

sl_activity sl_activity_of(const sl_task_view *task) {
    if (task->is_stopping)
        return SL_ACTIVITY_STOPPING;
    /* Stopping a connector acknowledges its run's failure, but not one that comes afterwards. */
    if (task->target != SL_TARGET_RUNNING &&
        !(task->is_at_rest && task->status.phase == SL_TASK_FAILED))
        return task->target == SL_TARGET_PAUSED ? SL_ACTIVITY_PAUSED : SL_ACTIVITY_STOPPED;
    switch (task->status.phase) {
    case SL_TASK_RUNNING:
        if (task->status.run.is_stuck)
            return SL_ACTIVITY_STUCK;
        if (task->status.error.status == SL_FATAL)
            return SL_ACTIVITY_STOPPING; /* It has failed, and is closing its sinks. */
        if (is_in_trouble(task))
            return SL_ACTIVITY_RETRYING;
        if (!task->status.run.has_heard)
            return SL_ACTIVITY_STARTING;
        return has_changes(task->metrics) ? SL_ACTIVITY_FLOWING : SL_ACTIVITY_IDLE;
    case SL_TASK_RETRYING:
        return SL_ACTIVITY_RETRYING;
    case SL_TASK_COMPLETE:
        return SL_ACTIVITY_COMPLETE;
    case SL_TASK_FAILED:
        return SL_ACTIVITY_FAILED;
    default:
        return is_in_trouble(task) ? SL_ACTIVITY_RETRYING : SL_ACTIVITY_STARTING;
    }
}

char *sl_activity_error(const sl_task_view *task) {
    const sl_error *error = &task->status.error;
    /* While a run is being retried, the present attempt's trouble is the later news. */
    char *trouble =
        error->status != SL_FATAL ? sl_metrics_troubles(task->metrics, LEAST_TROUBLE_MS) : NULL;
    return trouble == NULL && error->status != SL_OK ? sl_strdup(error->message) : trouble;
}

static char *describe_slow_start(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    int64_t taken_ms = sl_clock_ms() - metrics->opening.since_ms;
    if (metrics->opening.cause == NULL || taken_ms < SLOW_START_MS)
        return NULL;
    return sl_format("after %s, it is still waiting for %s", sl_duration_format(taken_ms).text,
                     metrics->opening.cause);
}

char *sl_activity_cause(const sl_task_view *task, sl_activity activity) {
    const char *hold_up = task->status.run.hold_up;
    if (activity == SL_ACTIVITY_FLOWING || activity == SL_ACTIVITY_IDLE)
        return NULL;
    char *error = sl_activity_error(task);
    if (error != NULL)
        return error;
    switch (activity) {
    case SL_ACTIVITY_STARTING:
        return describe_slow_start(task->metrics);
    case SL_ACTIVITY_STUCK:
        return sl_strdup(hold_up);
    case SL_ACTIVITY_RETRYING:
        return sl_strdup("a failure has just passed");
    case SL_ACTIVITY_STOPPING:
        return sl_strdup(task->status.run.is_stuck ? hold_up : "its sinks are finishing");
    case SL_ACTIVITY_PAUSED:
        return sl_strdup("it was paused through the admin API");
    case SL_ACTIVITY_STOPPED:
        return sl_strdup("it was stopped through the admin API, or by `state export`");
    default:
        return NULL;
    }
}

sl_activity sl_activity_named(const char *name) {
    for (sl_activity activity = 0; name != NULL && activity < SL_ACTIVITY_COUNT; activity++)
        if (strcmp(sl_activity_names[activity], name) == 0)
            return activity;
    return SL_ACTIVITY_UNASSIGNED;
}

unsigned sl_activity_urgency(sl_activity activity) {
    static const sl_activity rising[SL_ACTIVITY_COUNT] = {
        SL_ACTIVITY_STOPPED,  SL_ACTIVITY_PAUSED,     SL_ACTIVITY_COMPLETE, SL_ACTIVITY_IDLE,
        SL_ACTIVITY_FLOWING,  SL_ACTIVITY_STARTING,   SL_ACTIVITY_STOPPING, SL_ACTIVITY_STUCK,
        SL_ACTIVITY_RETRYING, SL_ACTIVITY_UNASSIGNED, SL_ACTIVITY_FAILED};
    unsigned urgency = 0;
    while (rising[urgency] != activity)
        urgency++;
    return urgency;
}

const char *sl_activity_state(sl_activity activity) {
    static const char *const states[SL_ACTIVITY_COUNT] = {[SL_ACTIVITY_PAUSED] = "PAUSED",
                                                          [SL_ACTIVITY_STOPPED] = "STOPPED",
                                                          [SL_ACTIVITY_FAILED] = "FAILED",
                                                          [SL_ACTIVITY_UNASSIGNED] = "UNASSIGNED"};
    return states[activity] != NULL ? states[activity] : "RUNNING";
}

bool sl_activity_retention_left(const sl_task_view *task, double *seconds) {
    int64_t expires_ms = task->status.run.expires_ms;
    if (expires_ms == 0 || expires_ms == SL_NEVER || task->status.phase == SL_TASK_COMPLETE)
        return false;
    *seconds = (double)SL_MAX(expires_ms - sl_clock_ms(), 0) / 1000;
    return true;
}

sl_time sl_activity_sink_low_watermark(const sl_task_view *task, size_t sink) {
    return SL_MAX(task->status.run.sink_low_watermarks[sink],
                  task->status.run.committed_low_watermark);
}
