/* What a reader thread hands to the sink runners at once: progress events, and the records that
 * they stand for, already encoded. Sinks of one format config share the bytes.
 *
 * A change record can take many times its size once it is encoded. So of a large one, the batch has
 * only the first changes encoded, and keeps the rest as they were received. That is its remainder,
 * which each sink runner encodes a piece at a time (sink/piece_encoder.h).
 *
 * Thread: one reader fills it; then each sink runner reads it, and may change its own list alone.
 */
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
        sl_remainder remainder;
    };
    uint32_t watermark_at; /* As in sl_output. */
    bool is_tombstone, has_null_key, is_unreadable, is_stamp;
    bool is_remainder; /* It stands in for the records of its remainder, and has no bytes. */
} sl_encoded;

typedef SL_VECTOR(sl_encoded) sl_encoded_list;

/* Adds a record for each of the outputs, which are of that change record and progress event. */
static inline void sl_encoded_list_add(sl_encoded_list *list, const sl_outputs *outputs,
                                       const sl_table *table, const sl_change_record *record,
                                       uint32_t event) {
    SL_FOR_EACH (output, outputs)
        *SL_PUSH(list) = (sl_encoded){.table = table,
                                      .schema = output->schema,
                                      .key_schema = output->key_schema,
                                      .commit_time = record->commit_time,
                                      .operation = record->operation,
                                      .event = event,
                                      .id = output->id,
                                      .key = output->key,
                                      .value = output->value,
                                      .format_key = output->format_key,
                                      .routing = output->routing,
                                      .watermark_at = output->watermark_at,
                                      .is_tombstone = output->is_tombstone,
                                      .has_null_key = output->has_null_key,
                                      .is_unreadable = output->is_unreadable};
}

/* Copies the record's bytes from `from` to `to`, with the value last, and gives it as it is there.
 */
sl_encoded sl_encoded_copy(const sl_encoded *record, const char *from, sl_buffer *to);

typedef struct sl_record_batch {
    sl_progress_events events;
    sl_buffer bytes;
    SL_VECTOR(sl_change_record *) kept; /* Owned. Those that have remainders, */
    size_t kept_bytes;                  /* and the memory that they hold. */
    bool ends_page;                     /* An at-least-once sink commits after it. */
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

/* Gives a copy for remainders to refer to, which borrows nothing. Owns: the batch. */
const sl_change_record *sl_record_batch_keep(sl_record_batch *batch,
                                             const sl_change_record *record);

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
