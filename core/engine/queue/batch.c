#include "engine/queue/batch.h"

enum { PARTITION_BYTES = 512 }; /* Roughly, with its token. */

sl_encoded sl_encoded_copy(const sl_encoded *record, const char *from, sl_buffer *to) {
    sl_encoded copy = *record;
    sl_extent *extents[] = {&copy.id, &copy.key, &copy.format_key, &copy.routing, &copy.value};
    for (size_t i = 0; i < SL_COUNT(extents); i++) {
        sl_bytes bytes = {from + extents[i]->offset, extents[i]->size};
        extents[i]->offset = to->size;
        sl_buffer_add(to, bytes);
    }
    return copy;
}

sl_record_batch *sl_record_batch_new(size_t sink_count) {
    sl_record_batch *batch = sl_alloc(sizeof *batch + sink_count * sizeof batch->sinks[0]);
    batch->sink_count = sink_count;
    return batch;
}

const sl_change_record *sl_record_batch_keep(sl_record_batch *batch,
                                             const sl_change_record *record) {
    SL_ASSERT(record->row_order.size == 0); /* A table's row is one mod, and leaves no remainder. */
    size_t size;
    sl_change_record *copy = *SL_PUSH(&batch->kept) = sl_change_record_copy(record, &size);
    batch->kept_bytes += size;
    copy->table_columns = sl_columns_copy(record->table_columns);
    if (copy->reading != NULL)
        ((sl_reading *)copy->reading)->partition = sl_strdup(record->reading->partition);
    return copy;
}

static void free_kept(sl_record_batch *batch) {
    SL_FOR_EACH (copy, &batch->kept) {
        sl_columns_free(&(*copy)->table_columns);
        if ((*copy)->reading != NULL)
            free((char *)(*copy)->reading->partition);
        sl_change_record_free(*copy);
    }
    batch->kept.count = batch->kept_bytes = 0;
}

static void free_taken(sl_record_batch *batch) {
    for (size_t i = 0; batch->taken != NULL && i < batch->sink_count; i++)
        sl_string_list_free(&batch->taken[i].names);
    free(batch->taken);
    batch->taken = NULL;
}

void sl_record_batch_free(sl_record_batch *batch) {
    if (batch == NULL)
        return;
    free_taken(batch);
    free_kept(batch);
    free(batch->kept.items);
    free(batch->returned.items);
    for (size_t sink_index = 0; sink_index < batch->sink_count; sink_index++)
        free(batch->sinks[sink_index].items);
    sl_checkpoint_free(&batch->peer_checkpoint);
    sl_progress_events_free(&batch->events);
    sl_buffer_free(&batch->bytes);
    free(batch);
}

void sl_record_batch_clear(sl_record_batch *batch) {
    for (size_t sink_index = 0; sink_index < batch->sink_count; sink_index++)
        batch->sinks[sink_index].count = 0;
    sl_progress_events_clear(&batch->events);
    batch->bytes.size = 0;
    batch->ends_page = false;
    batch->returned.count = 0;
    batch->gate = 0;
    free_kept(batch);
    free_taken(batch);
    sl_checkpoint_free(&batch->peer_checkpoint);
}

size_t sl_record_batch_footprint(const sl_record_batch *batch) {
    const sl_progress_events *events = &batch->events;
    size_t bytes = sizeof *batch + batch->bytes.capacity + batch->kept_bytes +
                   events->tokens.capacity + events->all.capacity * sizeof *events->all.items +
                   events->token_offsets.capacity * sizeof *events->token_offsets.items;
    for (size_t sink_index = 0; sink_index < batch->sink_count; sink_index++)
        bytes += batch->sinks[sink_index].capacity * sizeof *batch->sinks[sink_index].items;
    return bytes + (batch->peer_checkpoint != NULL
                        ? batch->peer_checkpoint->partitions.count * PARTITION_BYTES
                        : 0);
}
