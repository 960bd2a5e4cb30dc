/* Sums up a task's state in the words that every route uses. No I/O.
 * Thread: within sl_worker_visit. */
#pragma once

#include "engine/task/worker.h"

typedef enum sl_activity {
    SL_ACTIVITY_STARTING,
    SL_ACTIVITY_FLOWING,
    SL_ACTIVITY_IDLE,     /* No changes come, and the watermark moves. */
    SL_ACTIVITY_STUCK,    /* The watermark does not move. */
    SL_ACTIVITY_RETRYING, /* Its run failed, or its source or a sink waits out a failure. */
    SL_ACTIVITY_STOPPING,
    SL_ACTIVITY_PAUSED,
    SL_ACTIVITY_STOPPED,
    SL_ACTIVITY_COMPLETE,
    SL_ACTIVITY_FAILED,
    SL_ACTIVITY_UNASSIGNED, /* No worker of the cluster has reported it lately. */
    SL_ACTIVITY_COUNT
} sl_activity;

extern const char *const sl_activity_names[SL_ACTIVITY_COUNT];

sl_activity sl_activity_of(const sl_task_view *task);
/* The failure that it is waiting out or that ended its last run; or NULL. Owns: the caller. */
char *sl_activity_error(const sl_task_view *task);
/* Why a task of that activity is not delivering; NULL if it is healthy. Owns: the caller. */
char *sl_activity_cause(const sl_task_view *task, sl_activity activity);
/* Unassigned for NULL or an unknown name. */
sl_activity sl_activity_named(const char *name);
/* A connector shows the activity of its most urgent task. */
unsigned sl_activity_urgency(sl_activity activity);
/* The nearest of Kafka Connect's states. */
const char *sl_activity_state(sl_activity activity);
/* How long until the watermark passes out of retention. False if that is unknown or never. */
bool sl_activity_retention_left(const sl_task_view *task, double *seconds);
/* That sink's low watermark, or the task's if it is not running. */
sl_time sl_activity_sink_low_watermark(const sl_task_view *task, size_t sink);
