/* How far one sink has everything, going by the stored checkpoints of all the connector's tasks.
 * Thread: any. It blocks. */
#pragma once

#include "config/config.h"
#include "state/store.h"

/* A zeroed one may be freed. */
typedef struct sl_sink_position {
    sl_time time;    /* The sink has every change up to and at this. */
    bool is_copying; /* A snapshot or a backfill is under way, so it lacks rows for now. */
    /* Each task's, from commits that cover the time. Owns: their bytes. */
    SL_VECTOR(sl_bytes) notes;
} sl_sink_position;

/* Fails if the sink has never run. Fills a zeroed position, which the caller frees, on failure too.
 */
SL_MUST_USE sl_status sl_sink_position_read(const sl_connector_config *connector,
                                            const sl_sink_config *sink, sl_store *store,
                                            sl_sink_position *position, sl_error *err);
void sl_sink_position_free(sl_sink_position *position);
