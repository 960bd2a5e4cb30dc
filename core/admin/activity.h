/* What a task's view comes to, in the words that every route uses. No I/O. Thread: a
 * visitor's. */
#pragma once

#include "engine/task/worker.h"

typedef enum sl_activity {
    SL_ACTIVITY_STARTING,
    SL_ACTIVITY_FLOWING,
    SL_ACTIVITY_IDLE,  /* No changes come, and the watermark moves. */
    SL_ACTIVITY_STUCK, /* It does not. */
    SL_ACTIVITY_RETRYING,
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
/* Unassigned for NULL or an unknown name. */
sl_activity sl_activity_named(const char *name);
/* Of a connector's tasks, the highest speaks for all. */
unsigned sl_activity_urgency(sl_activity activity);
/* The nearest of Kafka Connect's states. */
const char *sl_activity_state(sl_activity activity);
/* Why it has failed or is retrying; otherwise NULL. */
const char *sl_error_of(const sl_task_view *task);
/* How long until the watermark passes out of retention. False if that is unknown or never. */
bool sl_retention_left(const sl_task_view *task, double *seconds);
/* Of that sink, or as a whole where the connector is not running. */
sl_time sl_sink_low_watermark(const sl_task_view *task, size_t sink);
