#include "engine/sink/held_records.h"

enum { BATCH_BYTES = 128 << 10 };

static sl_extent copy_extent(sl_record_batch *to, const sl_record_batch *from, sl_extent extent) {
    return sl_record_batch_add_bytes(to, (sl_bytes){from->bytes.data + extent.offset, extent.size});
}

void sl_held_records_add(sl_held_records *held, const sl_record_batch *batch,
                         const sl_encoded *record) {
    sl_record_batch *last =
        held->batches.count > 0 ? held->batches.items[held->batches.count - 1] : NULL;
    if (last == NULL || last->bytes.size >= BATCH_BYTES)
        last = *SL_PUSH(&held->batches) = sl_record_batch_new(1);
    else
        held->bytes -= sl_record_batch_footprint(last);

    sl_encoded *copy = SL_PUSH(&last->sinks[0]);
    *copy = *record;
    sl_extent *extents[] = {&copy->id, &copy->key, &copy->value, &copy->format_key};
    for (size_t i = 0; i < SL_COUNT(extents); i++)
        *extents[i] = copy_extent(last, batch, *extents[i]);
    held->bytes += sl_record_batch_footprint(last);
}

sl_status sl_held_records_release(sl_held_records *held, sl_time time,
                                  sl_held_records_writer *write, void *context, sl_error *err) {
    SL_AUTO(sl_held_records_free) sl_held_records before = *held;
    *held = (sl_held_records){0};
    SL_FOR_EACH (each, &before.batches) {
        sl_encoded_list *records = &(*each)->sinks[0];
        size_t due = 0;
        SL_FOR_EACH (record, records) {
            if (record->commit_time <= time)
                records->items[due++] = *record;
            else
                sl_held_records_add(held, *each, record);
        }
        records->count = due;
        SL_TRY(write(context, *each, err));
        sl_record_batch_free(*each);
        *each = NULL;
    }
    return SL_OK;
}

void sl_held_records_free(sl_held_records *held) {
    SL_FOR_EACH (each, &held->batches)
        sl_record_batch_free(*each);
    free(held->batches.items);
    *held = (sl_held_records){0};
}
