/* What a reader thread hands to the sink runners at once: progress events, and the records that
 * they stand for, already encoded. Sinks of one format config share the bytes. Thread: one reader
 * fills it; then each sink runner reads it, and may change its own list alone. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "encode/encoder.h"
#include "engine/queue/table_routes.h"

typedef struct sl_encoded {
    const sl_table *table;
    const sl_schema *schema, *key_schema;
    sl_time commit_time;
    sl_operation operation;
    uint32_t event;             /* The index of its progress event. */
    sl_transaction_place place; /* Set as a sink with commit order is given it. */
    sl_extent id, key, value, routing;
    union {
        sl_extent format_key, reason; /* As in sl_output. */
    };
    uint32_t watermark_at; /* As in sl_output. */
    bool is_tombstone, has_null_key, is_unreadable, is_stamp;
} sl_encoded;

typedef SL_VECTOR(sl_encoded) sl_encoded_list;

/* Copies the record's bytes from `from` to `to`, with the value last, and gives it as it is there.
 */
sl_encoded sl_encoded_copy(const sl_encoded *record, const char *from, sl_buffer *to);

typedef struct sl_record_batch {
    sl_progress_events events;
    sl_buffer bytes;
    bool ends_page;                 /* An at-least-once sink commits after it. */
    bool unblocks_partitions;       /* Other partitions may wait for one of its progress events. */
    sl_checkpoint *peer_checkpoint; /* Owned. What other tasks committed, in place of events. */

    SL_VECTOR(sl_chunk *) returned; /* Chunks whose last rows are here or in an earlier batch. */
    sl_time gate;                   /* If not 0, the sinks' gates rise to this, after the events. */
    /* If a sink has commit order: this batch and earlier ones have every record up to this time. */
    sl_time read_through;
    sl_taken_tables *taken; /* Owned. If not NULL, each sink's from here on. */

    /* The queue's. */
    struct sl_record_batch *next;
    size_t charged_bytes, sinks_left;

    size_t sink_count;
    sl_encoded_list sinks[];
} sl_record_batch;

sl_record_batch *sl_record_batch_new(size_t sink_count);
/* Accepts NULL. */
void sl_record_batch_free(sl_record_batch *batch);
/* Empties it and keeps its memory. */
void sl_record_batch_clear(sl_record_batch *batch);

static inline sl_extent sl_record_batch_add_bytes(sl_record_batch *batch, sl_bytes bytes) {
    sl_extent extent = {batch->bytes.size, bytes.size};
    sl_buffer_add(&batch->bytes, bytes);
    return extent;
}

/* What its contents take, roughly. */
static inline size_t sl_record_batch_used_bytes(const sl_record_batch *batch) {
    return batch->bytes.size + batch->events.tokens.size +
           batch->events.all.count * sizeof(sl_progress_event);
}

/* The memory that it holds. */
size_t sl_record_batch_footprint(const sl_record_batch *batch);
