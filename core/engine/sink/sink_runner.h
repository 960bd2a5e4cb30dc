/* One sink's thread. It passes parcels to the sink, less what the sink already has, folds their
 * marks into the sink's checkpoint, and commits the two together. Thread: the connector's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/queue/queue.h"
#include "engine/sink/sink_handle.h"
#include "engine/tables/table_guard.h"

typedef struct sl_lane sl_lane;

/* All that it points to outlives the lane. */
typedef struct sl_lane_setup {
    const sl_connector_config *connector;
    size_t index;
    sl_sink_handle *sink; /* Open. The lane's alone until it is joined. */
    sl_queue *queue;
    sl_store *store;
    sl_schema_set *schemas;
    sl_table_guard *guard;
    sl_signals *signals; /* Gets the lane's failure. */
} sl_lane_setup;

/* Owns: takes the checkpoint, which the store already has. */
sl_lane *sl_lane_start(sl_lane_setup setup, sl_checkpoint *checkpoint);
/* Waits for the lane to fail, or to make its last commit once the queue is closed. Frees it, and
 * gives its committed floor. */
sl_time sl_lane_join(sl_lane *lane);

sl_time sl_lane_committed_floor(const sl_lane *lane);
/* Those of scans, which move no floor. */
uint64_t sl_lane_committed_rows(const sl_lane *lane);
/* True once it has made its last commit, or failed. */
bool sl_lane_is_done(const sl_lane *lane);
