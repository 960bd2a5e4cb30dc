#include "publish_batch.h"

bool bundle_takes(const message_bundle *bundle, const pubsub_message *message) {
    return !bundle->sealed && bundle->entries.count < PUBSUB_MAX_REQUEST_MESSAGES &&
           bundle->wire.size + message->size <= BUNDLE_TARGET_BYTES;
}

void bundle_add(message_bundle *bundle, const pubsub_message *message) {
    bundle_entry *entry = SL_PUSH(&bundle->entries);
    entry->record = *message->record;
    entry->wire_at = (uint32_t)bundle->wire.size;
    entry->value_at = (uint32_t)message_write(message, &bundle->wire);
    entry->names_at = (uint32_t)bundle->names.size;
    sl_buffer_add(&bundle->names, message->record->id);
    sl_buffer_add(&bundle->names, message->record->key);
    sl_buffer_add(&bundle->names, message->record->format_key);
}

static size_t wire_offset(const message_bundle *bundle, size_t index) {
    return index < bundle->entries.count ? bundle->entries.items[index].wire_at : bundle->wire.size;
}

static size_t offer_count(const message_bundle *bundle) {
    if (bundle->suspects > 0)
        return (bundle->suspects + 1) / 2;
    size_t rest = bundle->entries.count - bundle->settled;
    return bundle->stride > 0 ? SL_MIN(bundle->stride, rest) : rest;
}

bundle_offer bundle_next_offer(const message_bundle *bundle) {
    size_t count = offer_count(bundle);
    size_t start = wire_offset(bundle, bundle->settled);
    size_t end = wire_offset(bundle, bundle->settled + count);
    return (bundle_offer){{bundle->wire.data + start, end - start}, count};
}

void bundle_offer_published(message_bundle *bundle) {
    size_t count = offer_count(bundle);
    bundle->settled += count;
    if (bundle->suspects > 0)
        bundle->suspects -= count;
    else
        bundle->stride *= 2;
}

bool bundle_offer_invalid(message_bundle *bundle) {
    bundle->suspects = offer_count(bundle);
    return bundle->suspects == 1;
}

void bundle_skip(message_bundle *bundle) {
    SL_ASSERT(bundle->suspects == 1);
    bundle->suspects = 0;
    bundle->stride = 1;
    bundle->settled++;
}

sl_record bundle_first_record(const message_bundle *bundle) {
    const bundle_entry *entry = &bundle->entries.items[bundle->settled];
    sl_record record = entry->record;
    record.id.data = sl_buffer_bytes(&bundle->names).data + entry->names_at;
    record.key.data = record.id.data + record.id.size;
    if (record.format_key.data != NULL)
        record.format_key.data = record.key.data + record.key.size;
    if (record.value.data != NULL)
        record.value.data = bundle->wire.data + entry->value_at;
    return record;
}

size_t bundle_footprint(const message_bundle *bundle) {
    return sizeof *bundle + bundle->wire.capacity + bundle->names.capacity +
           bundle->entries.capacity * sizeof(bundle_entry);
}

void bundle_clear(message_bundle *bundle) {
    bundle->wire.size = bundle->names.size = bundle->entries.count = 0;
    *bundle =
        (message_bundle){.wire = bundle->wire, .names = bundle->names, .entries = bundle->entries};
}

void bundle_destroy_all(message_bundle *bundle) {
    while (bundle != NULL) {
        message_bundle *next = bundle->next;
        sl_buffer_free(&bundle->wire);
        sl_buffer_free(&bundle->names);
        free(bundle->entries.items);
        free(bundle);
        bundle = next;
    }
}
