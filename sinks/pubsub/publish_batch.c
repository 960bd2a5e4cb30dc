#include "publish_batch.h"

/* Two events' keys may hash to one line, but a request can have only one. */
static bool shares_ordering_key(const publish_batch *batch, const pubsub_message *message) {
    return message->event == NULL || sl_bytes_equal(message->event->ordering_key,
                                                    (sl_bytes){sl_buffer_bytes(&batch->names).data,
                                                               batch->ordering_key_size});
}

bool publish_batch_takes(const publish_batch *batch, const pubsub_message *message) {
    return !batch->sealed && batch->entries.count < PUBSUB_MAX_REQUEST_MESSAGES &&
           batch->wire.size + message->size <= PUBLISH_BATCH_TARGET_BYTES &&
           shares_ordering_key(batch, message);
}

void publish_batch_add(publish_batch *batch, const pubsub_message *message) {
    if (batch->entries.count == 0 && message->event != NULL) {
        sl_buffer_add(&batch->names, message->event->ordering_key);
        batch->ordering_key_size = batch->names.size;
    }
    publish_batch_entry *entry = SL_PUSH(&batch->entries);
    entry->record = *message->record;
    entry->wire_at = (uint32_t)batch->wire.size;
    entry->value_at = (uint32_t)message_write(message, &batch->wire);
    entry->names_at = (uint32_t)batch->names.size;
    sl_buffer_add(&batch->names, message->record->id);
    sl_buffer_add(&batch->names, message->record->key);
    sl_buffer_add(&batch->names, message->record->format_key);
    sl_buffer_add(&batch->names, message->record->transaction);
    sl_buffer_add(&batch->names, message->record->route);
    sl_buffer_add(&batch->names, message->record->headers);
}

static size_t wire_offset(const publish_batch *batch, size_t index) {
    return index < batch->entries.count ? batch->entries.items[index].wire_at : batch->wire.size;
}

static size_t offer_count(const publish_batch *batch) {
    if (batch->suspects > 0)
        return (batch->suspects + 1) / 2;
    size_t rest = batch->entries.count - batch->settled;
    return batch->stride > 0 ? SL_MIN(batch->stride, rest) : rest;
}

publish_batch_offer publish_batch_next_offer(const publish_batch *batch) {
    size_t count = offer_count(batch);
    size_t start = wire_offset(batch, batch->settled);
    size_t end = wire_offset(batch, batch->settled + count);
    return (publish_batch_offer){{batch->wire.data + start, end - start}, count};
}

void publish_batch_offer_published(publish_batch *batch) {
    size_t count = offer_count(batch);
    batch->settled += count;
    if (batch->suspects > 0)
        batch->suspects -= count;
    else
        batch->stride *= 2;
}

bool publish_batch_offer_invalid(publish_batch *batch) {
    batch->suspects = offer_count(batch);
    return batch->suspects == 1;
}

void publish_batch_skip(publish_batch *batch) {
    SL_ASSERT(batch->suspects == 1);
    batch->suspects = 0;
    batch->stride = 1;
    batch->settled++;
}

sl_record publish_batch_first_record(const publish_batch *batch) {
    const publish_batch_entry *entry = &batch->entries.items[batch->settled];
    sl_record record = entry->record;
    const char *at = sl_buffer_bytes(&batch->names).data + entry->names_at;
    sl_bytes *parts[] = {&record.id,          &record.key,   &record.format_key,
                         &record.transaction, &record.route, &record.headers};
    for (size_t i = 0; i < SL_COUNT(parts); i++) {
        if (parts[i]->data != NULL)
            parts[i]->data = at;
        at += parts[i]->size;
    }
    if (record.value.data != NULL)
        record.value.data = batch->wire.data + entry->value_at;
    return record;
}

size_t publish_batch_footprint(const publish_batch *batch) {
    return sizeof *batch + batch->wire.capacity + batch->names.capacity +
           batch->entries.capacity * sizeof(publish_batch_entry);
}

void publish_batch_clear(publish_batch *batch) {
    batch->wire.size = batch->names.size = batch->entries.count = 0;
    *batch = (publish_batch){.wire = batch->wire, .names = batch->names, .entries = batch->entries};
}

void publish_batch_destroy_all(publish_batch *batch) {
    while (batch != NULL) {
        publish_batch *next = batch->next;
        sl_buffer_free(&batch->wire);
        sl_buffer_free(&batch->names);
        free(batch->entries.items);
        free(batch);
        batch = next;
    }
}
