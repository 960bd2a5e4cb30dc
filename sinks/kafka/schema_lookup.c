#include "schema_lookup.h"

#include <endian.h>

#include "log_reader.h"

#define SINGLE_OBJECT_MARKER SL_LITERAL("\xc3\x01")
#define CONFLUENT_MARKER SL_LITERAL("\0")

enum { SINGLE_OBJECT_BYTES = 10, CONFLUENT_BYTES = 5, FINGERPRINT_DIGITS = 16 };

typedef struct known_schema {
    char frame[SINGLE_OBJECT_BYTES];
    sl_buffer json; /* Empty if it could not be found. */
} known_schema;

void schema_lookup_free(schema_lookup *lookup) {
    for (size_t i = 0; i < lookup->by_frame.capacity; i++) {
        known_schema *known = lookup->by_frame.slots[i].value;
        if (known != NULL)
            sl_buffer_free(&known->json);
        free(known);
    }
    sl_map_free(&lookup->by_frame);
    schema_registry_disconnect(&lookup->registry);
}

static known_schema *entry_for(schema_lookup *lookup, sl_bytes frame) {
    known_schema *known = sl_map_get(&lookup->by_frame, frame);
    if (known == NULL) {
        known = sl_alloc(sizeof *known);
        memcpy(known->frame, frame.data, frame.size);
        sl_map_add(&lookup->by_frame, (sl_bytes){known->frame, frame.size}, known);
    }
    return known;
}

static sl_status keep_published(void *context, const rd_kafka_message_t *message, sl_error *err) {
    (void)err;
    if (message->key_len != FINGERPRINT_DIGITS)
        return SL_OK;
    SL_AUTO_FREE char *digits = sl_bytes_dup((sl_bytes){message->key, message->key_len});
    uint64_t fingerprint = htole64(strtoull(digits, NULL, 16));
    char frame[SINGLE_OBJECT_BYTES];
    memcpy(mempcpy(frame, SINGLE_OBJECT_MARKER.data, SINGLE_OBJECT_MARKER.size), &fingerprint,
           sizeof fingerprint);
    known_schema *known = entry_for(context, (sl_bytes){frame, sizeof frame});
    if (known->json.size == 0)
        sl_buffer_add(&known->json, (sl_bytes){message->payload, message->len});
    return SL_OK;
}

static sl_status read_schema_topic(schema_lookup *lookup, sl_error *err) {
    const kafka_context *context = lookup->client->context;
    const char *topic = context->config->schema_topic;
    if (context->rules.publishes_schemas &&
        log_reader_read_topic(lookup->client, lookup->client, topic,
                              (message_visitor){keep_published, lookup}, err) != SL_OK)
        return sl_wrap(err, "read schema_topic %s", topic);
    return SL_OK;
}

static sl_status ask_registry(schema_lookup *lookup, known_schema *known, sl_error *err) {
    const kafka_context *context = lookup->client->context;
    if (context->config->registry.url == NULL)
        return sl_fail(err, SL_FATAL, "the record has a registry's schema id; set schema_registry");
    uint32_t id;
    memcpy(&id, known->frame + CONFLUENT_MARKER.size, sizeof id);
    return schema_registry_find_schema(context, &lookup->registry, be32toh(id), &known->json, err);
}

sl_status schema_lookup_unframe(schema_lookup *lookup, sl_bytes *bytes, sl_delivered_schema *schema,
                                bool *is_framed, sl_error *err) {
    bool has_id = sl_bytes_start_with(*bytes, CONFLUENT_MARKER);
    sl_bytes frame = {bytes->data, has_id ? CONFLUENT_BYTES : SINGLE_OBJECT_BYTES};
    *is_framed =
        (has_id || sl_bytes_start_with(*bytes, SINGLE_OBJECT_MARKER)) && bytes->size >= frame.size;
    if (!*is_framed)
        return SL_OK;
    *bytes = sl_bytes_after(*bytes, frame.size);

    known_schema *known = sl_map_get(&lookup->by_frame, frame);
    if (SL_UNLIKELY(known == NULL)) {
        known = entry_for(lookup, frame);
        SL_TRY(has_id ? ask_registry(lookup, known, err) : read_schema_topic(lookup, err));
    }
    uint64_t fingerprint = 0;
    if (!has_id)
        memcpy(&fingerprint, frame.data + SINGLE_OBJECT_MARKER.size, sizeof fingerprint);
    *schema = (sl_delivered_schema){sl_buffer_bytes(&known->json), le64toh(fingerprint)};
    return SL_OK;
}
