#include "schema_framing.h"

#include "base/os/clock.h"
#include "rules/schema_diff.h"

void schema_framing_free(frame_set *set) {
    SL_FOR_EACH (frame, &set->frames)
        free(frame->refusal);
    free(set->frames.items);
    subject_version_free(&set->displaced);
}

void schema_channel_close(schema_channel *channel) {
    schema_topic_disconnect(&channel->publisher);
    schema_registry_disconnect(&channel->registry);
}

static schema_frame single_object_frame(const sl_schema *schema) {
    schema_frame frame = {.schema = schema, .bytes = "\xc3\x01", .size = 10};
    for (int i = 0; i < 8; i++)
        frame.bytes[2 + i] = (char)(schema->fingerprint >> 8 * i);
    return frame;
}

static schema_frame confluent_frame(const sl_schema *schema, uint32_t id) {
    schema_frame frame = {.schema = schema, .size = 5, .id = id};
    for (int i = 0; i < 4; i++)
        frame.bytes[4 - i] = (char)(id >> 8 * i);
    return frame;
}

static schema_frame refused_frame(const sl_schema *schema, sl_bytes refusal) {
    return (schema_frame){.schema = schema,
                          .refusal = sl_bytes_dup(refusal),
                          .ask_again_ms = sl_clock_ms() + REFUSAL_LIFE_MS};
}

static char *subject_of(const frame_set *set, const kafka_context *context, const char *topic,
                        const sl_schema *schema) {
    return names_subject(context->config->registry.subject_strategy, topic, set->part,
                         schema->name);
}

static sl_status register_schema(frame_set *set, const kafka_context *context,
                                 schema_channel *channel, const char *topic,
                                 const sl_schema *schema, uint32_t *id, sl_buffer *refusal,
                                 sl_error *err) {
    SL_AUTO_FREE char *subject = subject_of(set, context, topic, schema);
    if (context->rules.orders_versions && context->is_replay && set->displaced.schema == NULL)
        SL_TRY(schema_registry_find_latest(context, &channel->registry, subject, &set->displaced,
                                           err));
    SL_TRY(schema_registry_find_id(context, &channel->registry, subject, schema->json, id, refusal,
                                   err));
    set->latest.is_due |= context->rules.orders_versions && refusal->size == 0;
    return SL_OK;
}

static sl_status make_known(frame_set *set, schema_frame *frame, const kafka_context *context,
                            schema_channel *channel, const char *topic, sl_error *err) {
    const sl_schema *schema = frame->schema;
    bool has_registry = context->config->registry.url != NULL;
    SL_AUTO(sl_buffer_free) sl_buffer refusal = {0};
    uint32_t id = 0;
    if (has_registry)
        SL_TRY(register_schema(set, context, channel, topic, schema, &id, &refusal, err));
    else if (context->rules.publishes_schemas)
        SL_TRY(schema_topic_publish(&channel->publisher, context, schema, &refusal, err));
    free(frame->refusal);
    *frame = refusal.size > 0 ? refused_frame(schema, sl_buffer_bytes(&refusal))
             : has_registry   ? confluent_frame(schema, id)
                              : single_object_frame(schema);
    return SL_OK;
}

sl_status schema_framing_prepare(frame_set *set, const kafka_context *context,
                                 schema_channel *channel, const char *topic,
                                 const sl_schema *schema, int64_t commit_micros,
                                 const schema_frame **frame, sl_error *err) {
    schema_frame *slot = schema_framing_find(set, schema);
    if (SL_UNLIKELY(slot == NULL)) {
        slot = SL_PUSH(&set->frames);
        *slot = (schema_frame){.schema = schema, .ask_again_ms = INT64_MIN};
    }
    *frame = slot;
    if (SL_UNLIKELY(slot->size == 0) && channel->now_ms >= slot->ask_again_ms)
        SL_TRY(make_known(set, slot, context, channel, topic, err));
    if (context->rules.orders_versions && slot->size > 0)
        latest_schema_see(&set->latest, schema, commit_micros);
    return SL_OK;
}

static json_t *parse(const sl_schema *schema) {
    return json_loadb(schema->json.data, schema->json.size, 0, NULL);
}

/* A registry may give a schema back in another spelling, so the id counts too. */
static version_facts facts_of(const frame_set *set, const subject_version *version) {
    SL_AUTO_FREE char *name = schema_full_name(version->schema);
    version_facts facts = {.is_of_this_table =
                               sl_bytes_equal(sl_text(name), set->latest.newest->name)};
    SL_FOR_EACH (frame, &set->frames) {
        json_auto_t *schema = parse(frame->schema);
        if (frame->size > 0 && (frame->id == version->id || json_equal(schema, version->schema))) {
            facts.was_seen = true;
            facts.is_newest |= frame->schema == set->latest.newest;
        }
    }
    return facts;
}

/* The copy that is to follow the version that was found, or NULL. */
static char *choose_copy(frame_set *set, const subject_version *found) {
    version_facts facts = facts_of(set, found), displaced = facts_of(set, &set->displaced);
    bool is_needed =
        latest_schema_needs_copy(&set->latest, found, &facts, sl_clock_wall() / SL_MICROSECOND);
    /* A replay's schemas count as older than one that it has not met. */
    if (displaced.is_of_this_table && !displaced.was_seen)
        return facts.was_seen ? latest_schema_copy(
                                    set->displaced.schema, found,
                                    SL_MAX(set->displaced.marked_micros, set->latest.newest_micros))
                              : NULL;
    json_auto_t *newest = parse(set->latest.newest);
    return is_needed ? latest_schema_copy(newest, found, set->latest.newest_micros) : NULL;
}

sl_status schema_framing_settle(frame_set *set, const kafka_context *context,
                                schema_channel *channel, const char *topic, sl_error *err) {
    if (!set->latest.is_due)
        return SL_OK;
    SL_AUTO_FREE char *subject = subject_of(set, context, topic, set->latest.newest);
    SL_AUTO(subject_version_free) subject_version found = {0};
    SL_TRY(schema_registry_find_latest(context, &channel->registry, subject, &found, err));
    SL_AUTO_FREE char *copy = choose_copy(set, &found);
    subject_version_free(&set->displaced);
    if (copy == NULL)
        return SL_OK;
    SL_AUTO(sl_buffer_free) sl_buffer refusal = {0};
    SL_TRY(schema_registry_find_id(context, &channel->registry, subject, sl_text(copy),
                                   &(uint32_t){0}, &refusal, err));
    if (refusal.size > 0)
        context->host->log(context->host_context, SL_LOG_WARN,
                           "the latest version of a subject stays behind the table's schema: %s",
                           sl_buffer_text(&refusal));
    return SL_OK;
}
