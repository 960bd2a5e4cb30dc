/* The rows of one request, with copies of their records, since BigQuery may refuse any of them
 * later and the host must then get it whole. Thread: one user at a time. */
#pragma once

#include "table.h"

typedef struct batched_row {
    sl_record record; /* Its id, key, value and transaction have sizes, but no data. */
    size_t wire_at, wire_size, copy_at;
    bool is_refused;
} batched_row;

/* Start with {.table = ...}. */
struct row_batch {
    destination_table *table;
    sl_buffer wire; /* A ProtoRows. */
    sl_buffer copies;
    SL_VECTOR(batched_row) rows;
};

/* Accepts NULL. */
void batch_free(row_batch *batch);

/* Adds the encoder's latest row, which is that of this record. */
void batch_add(row_batch *batch, const sl_record *record, const row_encoder *encoder);
/* Valid until the batch changes. */
sl_record batch_record(const row_batch *batch, size_t index);
/* Takes out the rows that are marked is_refused. */
void batch_drop_refused(row_batch *batch);
int64_t batch_oldest_micros(const row_batch *batch);

static inline size_t batch_bytes(const row_batch *batch) {
    return batch->wire.size + batch->copies.size + batch->rows.count * sizeof(batched_row);
}
