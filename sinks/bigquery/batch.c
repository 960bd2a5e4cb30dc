#include "batch.h"

#include "base/protobuf.h"

enum { SERIALIZED_ROWS = 1 }; /* Of ProtoRows. */

#define COPIED_PARTS(record)                                                                       \
    {&(record)->id, &(record)->key, &(record)->value, &(record)->transaction}

void batch_free(row_batch *batch) {
    if (batch == NULL)
        return;
    sl_buffer_free(&batch->wire);
    sl_buffer_free(&batch->copies);
    free(batch->rows.items);
    free(batch);
}

void batch_add(row_batch *batch, const sl_record *record, const row_encoder *encoder) {
    batched_row *row = SL_PUSH(&batch->rows);
    *row = (batched_row){
        .record = *record, .wire_at = batch->wire.size, .copy_at = batch->copies.size};
    sl_wire_add_length(&batch->wire, SERIALIZED_ROWS, encoder->head.size + encoder->cells.size);
    sl_buffer_add(&batch->wire, sl_buffer_bytes(&encoder->head));
    sl_buffer_add(&batch->wire, sl_buffer_bytes(&encoder->cells));
    row->wire_size = batch->wire.size - row->wire_at;
    sl_bytes *parts[] = COPIED_PARTS(&row->record);
    for (size_t i = 0; i < SL_COUNT(parts); i++) {
        sl_buffer_add(&batch->copies, *parts[i]);
        parts[i]->data = NULL;
    }
}

sl_record batch_record(const row_batch *batch, size_t index) {
    sl_record record = batch->rows.items[index].record;
    const char *at = batch->copies.data + batch->rows.items[index].copy_at;
    sl_bytes *parts[] = COPIED_PARTS(&record);
    for (size_t i = 0; i < SL_COUNT(parts); at += parts[i++]->size)
        parts[i]->data = parts[i]->size > 0 ? at : NULL;
    return record;
}

void batch_drop_refused(row_batch *batch) {
    size_t kept = 0;
    batch->wire.size = 0;
    SL_FOR_EACH (row, &batch->rows) {
        if (row->is_refused)
            continue;
        memmove(batch->wire.data + batch->wire.size, batch->wire.data + row->wire_at,
                row->wire_size);
        row->wire_at = batch->wire.size;
        batch->wire.size += row->wire_size;
        batch->rows.items[kept++] = *row;
    }
    batch->rows.count = kept;
}

int64_t batch_oldest_micros(const row_batch *batch) {
    int64_t oldest = INT64_MAX;
    SL_FOR_EACH (row, &batch->rows)
        oldest = SL_MIN(oldest, row->record.commit_micros);
    return oldest;
}
