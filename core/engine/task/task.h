/* A connector's thread: it runs pipelines, one after another, until one completes, fails for good
 * or is stopped. Thread: any. */
#pragma once

#include "engine/task/pipeline.h"

typedef struct sl_connector sl_connector;

typedef enum sl_connector_phase {
    SL_CONNECTOR_STARTING,
    SL_CONNECTOR_RUNNING,
    SL_CONNECTOR_RETRYING,
    /* The thread is over in these. */
    SL_CONNECTOR_COMPLETE,
    SL_CONNECTOR_STOPPED,
    SL_CONNECTOR_FAILED,
} sl_connector_phase;

typedef struct sl_connector_status {
    sl_connector_phase phase;
    sl_pipeline_status run; /* Of the current or last pipeline. */
    sl_error error;         /* Why it has failed or is retrying. Otherwise its status is SL_OK. */
} sl_connector_status;

static inline bool sl_connector_is_over(sl_connector_phase phase) {
    return phase >= SL_CONNECTOR_COMPLETE;
}

/* How far a floor of that status is behind the source's clock; -1 if that is not known, or has no
 * meaning. */
int64_t sl_connector_lag_ms(const sl_connector_status *status, sl_time floor);

/* `before` is shown until a pipeline has opened. setup.signals is left for the connector to fill.
 * `on_over` is the thread's last act. */
sl_connector *sl_connector_start(sl_pipeline_setup setup, const sl_pipeline_status *before,
                                 void (*on_over)(void));
/* Does not wait. */
void sl_connector_stop(sl_connector *connector);
/* Waits until it is over, and frees it. */
void sl_connector_join(sl_connector *connector);

sl_connector_status sl_connector_get_status(sl_connector *connector);
