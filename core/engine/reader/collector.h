/* One task's part of one reader thread: it takes what the source reads there, encodes it
 * into batches, and has its throttle hold partitions back. This is the hot path. Per record it
 * takes no lock, makes no system call and, once its buffers have grown, allocates nothing. Thread:
 * the task's, for these functions. */
#pragma once

#include "engine/reader/batch_builder.h"
#include "engine/reader/read_state.h"
#include "engine/reader/reader_pool.h"

typedef struct sl_collector sl_collector;

/* What a connector's collectors share. All of it outlives them. */
typedef struct sl_collector_shared {
    sl_reader_pool *pool;
    sl_batch_builder_setup batching;
    sl_source *source;
    sl_time end;        /* The last commit time that this run reads, or SL_TIME_MAX. */
    sl_time usual_lead; /* As in checkpoint/lead.h. */
    sl_buffer least_cursor;
    sl_seal seal; /* Opens the tokens that the source must be given in the clear. */
    sl_read_state *read_state;
    sl_budget *budget;
    sl_table_routes *tables;
    atomic_uint_fast64_t changes_read;
    SL_VECTOR(sl_collector *) collectors; /* One for each thread that has had a partition. */
} sl_collector_shared;

/* Starts to read a partition on the thread that has the fewest. Copies what it needs. */
void sl_collector_read(sl_collector_shared *shared, const sl_partition *partition);
/* The same for a chunk, which must live until it is returned or the collectors are closed. */
void sl_collector_read_chunk(sl_collector_shared *shared, sl_chunk *chunk);
/* Publishes what has been read, and waits until the threads have let go of everything. */
void sl_collector_close_all(sl_collector_shared *shared);
