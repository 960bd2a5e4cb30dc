#include "admin/activity.h"

const char *const sl_activity_names[] = {"starting", "flowing",  "idle",      "stuck",
                                         "retrying", "stopping", "paused",    "stopped",
                                         "complete", "failed",   "unassigned"};

static bool has_changes(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    return sl_metrics_rate(metrics) > 0 || metrics->changes_read > metrics->sampled_changes;
}

sl_activity sl_activity_of(const sl_task_view *task) {
    if (task->is_stopping)
        return SL_ACTIVITY_STOPPING;
    if (task->target != SL_TARGET_RUNNING)
        return task->target == SL_TARGET_PAUSED ? SL_ACTIVITY_PAUSED : SL_ACTIVITY_STOPPED;
    switch (task->status.phase) {
    case SL_TASK_RUNNING:
        if (task->status.run.is_stuck)
            return SL_ACTIVITY_STUCK;
        return has_changes(task->metrics) ? SL_ACTIVITY_FLOWING : SL_ACTIVITY_IDLE;
    case SL_TASK_RETRYING:
        return SL_ACTIVITY_RETRYING;
    case SL_TASK_COMPLETE:
        return SL_ACTIVITY_COMPLETE;
    case SL_TASK_FAILED:
        return SL_ACTIVITY_FAILED;
    default:
        return SL_ACTIVITY_STARTING;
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
