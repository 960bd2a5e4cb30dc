#include "schema_framing.h"

#include "base/os/clock.h"
#include "schema_registry.h"

void schema_framing_free(frame_set *set) {
    SL_FOR_EACH (frame, &set->frames)
        free(frame->refusal);
    free(set->frames.items);
}

static schema_frame single_object_frame(const sl_schema *schema) {
    schema_frame frame = {.schema = schema, .bytes = "\xc3\x01", .size = 10};
    for (int i = 0; i < 8; i++)
        frame.bytes[2 + i] = (char)(schema->fingerprint >> 8 * i);
    return frame;
}

static schema_frame confluent_frame(const sl_schema *schema, uint32_t id) {
    schema_frame frame = {.schema = schema, .size = 5};
    for (int i = 0; i < 4; i++)
        frame.bytes[4 - i] = (char)(id >> 8 * i);
    return frame;
}

static schema_frame refused_frame(const sl_schema *schema, sl_bytes refusal) {
    return (schema_frame){.schema = schema,
                          .refusal = sl_bytes_dup(refusal),
                          .ask_again_ms = sl_clock_ms() + REFUSAL_LIFE_MS};
}

static sl_status make_known(schema_frame *frame, const kafka_context *context,
                            schema_publisher *publisher, const char *topic, message_part part,
                            sl_error *err) {
    const sl_schema *schema = frame->schema;
    const registry_config *registry = &context->config->registry;
    SL_AUTO(sl_buffer_free) sl_buffer refusal = {0};
    uint32_t id = 0;
    if (registry->url != NULL) {
        SL_AUTO_FREE char *subject =
            names_subject(registry->subject_strategy, topic, part, schema->name);
        SL_TRY(schema_registry_find_id(context, subject, schema->json, &id, &refusal, err));
    } else if (context->rules.publishes_schemas) {
        SL_TRY(schema_topic_publish(publisher, context, schema, &refusal, err));
    }
    free(frame->refusal);
    *frame = refusal.size > 0        ? refused_frame(schema, sl_buffer_bytes(&refusal))
             : registry->url != NULL ? confluent_frame(schema, id)
                                     : single_object_frame(schema);
    return SL_OK;
}

/* From the newest, which most records have. */
static schema_frame *slot_of(frame_set *set, const sl_schema *schema) {
    for (size_t i = set->frames.count; i-- > 0;)
        if (set->frames.items[i].schema == schema)
            return &set->frames.items[i];
    schema_frame *added = SL_PUSH(&set->frames);
    *added = (schema_frame){.schema = schema, .ask_again_ms = INT64_MIN};
    return added;
}

sl_status schema_framing_find(frame_set *set, const kafka_context *context,
                              schema_publisher *publisher, const char *topic,
                              const sl_schema *schema, const schema_frame **frame, sl_error *err) {
    schema_frame *slot = slot_of(set, schema);
    *frame = slot;
    if (SL_LIKELY(slot->size > 0) || sl_clock_ms() < slot->ask_again_ms)
        return SL_OK;
    return make_known(slot, context, publisher, topic, set->part, err);
}
