/* A task's thread: it runs pipelines, one after another, until one completes, fails for good
 * or is stopped. Thread: any. */
#pragma once

#include "engine/task/pipeline.h"

typedef struct sl_task sl_task;

typedef enum sl_task_phase {
    SL_TASK_STARTING,
    SL_TASK_RUNNING,
    SL_TASK_RETRYING,
    /* The thread is over in these. */
    SL_TASK_COMPLETE,
    SL_TASK_STOPPED,
    SL_TASK_FAILED,
} sl_task_phase;

typedef struct sl_task_status {
    sl_task_phase phase;
    sl_pipeline_status run; /* Of the current or last pipeline. */
    sl_error error;         /* Why it has failed or is retrying. Otherwise its status is SL_OK. */
} sl_task_status;

static inline bool sl_task_is_over(sl_task_phase phase) {
    return phase >= SL_TASK_COMPLETE;
}

/* How far a low watermark of that status is behind the source's clock; -1 if that is not known, or
 * has no meaning. */
int64_t sl_task_lag_ms(const sl_task_status *status, sl_time low_watermark);

/* `before` is shown until a pipeline has opened. The task fills setup.task_events itself.
 * `on_over` is the thread's last act. */
sl_task *sl_task_start(sl_pipeline_setup setup, const sl_pipeline_status *before,
                       void (*on_over)(void));
/* Does not wait. */
void sl_task_stop(sl_task *task);
/* Waits until it is over, and frees it. */
void sl_task_join(sl_task *task);

sl_task_status sl_task_get_status(sl_task *task);
