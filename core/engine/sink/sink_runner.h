/* One sink's thread. It passes batches to the sink, less what the sink already has, applies their
 * progress events to the sink's checkpoint, and commits the two together. Thread: the task's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/queue/queue.h"
#include "engine/sink/sink_handle.h"
#include "engine/tables/table_guard.h"

typedef struct sl_sink_runner sl_sink_runner;

/* All that it points to outlives the sink runner. */
typedef struct sl_sink_runner_setup {
    const sl_connector_config *connector;
    size_t index;
    sl_sink_handle *sink; /* Open. The sink runner's alone until it is joined. */
    sl_queue *queue;
    sl_store *store;
    sl_schema_cache *schemas;
    sl_table_guard *guard;
    sl_task_events *task_events; /* Gets the sink runner's failure. */
} sl_sink_runner_setup;

/* Owns: takes the checkpoint, which the store already has. */
sl_sink_runner *sl_sink_runner_start(sl_sink_runner_setup setup, sl_checkpoint *checkpoint);
/* Waits for the sink runner to fail, or to make its last commit once the queue is closed. Frees it,
 * and gives its committed low watermark. */
sl_time sl_sink_runner_join(sl_sink_runner *runner);

sl_time sl_sink_runner_committed_low_watermark(const sl_sink_runner *runner);
/* How many snapshot or query rows this sink has committed. They do not move the watermark, so this
 * shows progress instead. */
uint64_t sl_sink_runner_committed_rows(const sl_sink_runner *runner);
/* True once it has made its last commit, or failed. */
bool sl_sink_runner_is_done(const sl_sink_runner *runner);
