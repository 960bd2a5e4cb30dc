/* One sink's thread. It passes batches to the sink, less what the sink already has, applies their
 * progress events to the sink's checkpoint, and commits the two together. Thread: the task's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/queue/queue.h"
#include "engine/sink/sink_handle.h"
#include "engine/sink/stamper.h"
#include "engine/tables/table_guard.h"

typedef struct sl_sink_runner sl_sink_runner;

/* What a sink runner has committed. Thread: it writes, and any may read. */
typedef struct sl_sink_progress {
    _Atomic sl_time low_watermark;
    atomic_uint_fast64_t rows; /* Of tables or a query, since they do not move the watermark. */
    atomic_bool awaits_gate;   /* A backfill can begin in the next run: see sl_gate_should_close. */
    atomic_bool is_done;       /* It has made its last commit, or failed. */
} sl_sink_progress;

/* All that it points to outlives the sink runner. */
typedef struct sl_sink_runner_setup {
    const sl_connector_config *connector;
    size_t index;
    sl_sink_handle *sink; /* Open. The sink runner's alone until it is joined. */
    sl_queue *queue;
    sl_budget *budget;
    sl_store *store;
    sl_schema_cache *schemas;
    sl_table_guard *guard;
    const sl_batch_builder_setup *batching;
    sl_stamper *stamper;         /* NULL unless the sink's records tell the low watermark. */
    sl_task_events *task_events; /* Gets the sink runner's failure. */
    sl_sink_progress *progress;  /* Zeroed. */
} sl_sink_runner_setup;

/* Owns: takes the checkpoint, which the store already has. */
sl_sink_runner *sl_sink_runner_start(sl_sink_runner_setup setup, sl_checkpoint *checkpoint);
/* As of its last commit. */
sl_copy_summary sl_sink_runner_copies(sl_sink_runner *runner);
/* Waits for it to fail, or to make its last commit once the queue is closed, and frees it. Gives
 * its last sl_sink_runner_copies. */
sl_copy_summary sl_sink_runner_join(sl_sink_runner *runner);
