#include "records.h"

#define TOMBSTONE_SUFFIX SL_LITERAL("-tombstone")

enum { SCRATCH_KEPT_BYTES = 1 << 20 };
enum { HEADER_TABLE, HEADER_OP, HEADER_ID, HEADER_COUNT };

void records_free(record_writer *writer) {
    SL_FOR_EACH (route, &writer->routes) {
        schema_framing_free(&route->keys);
        schema_framing_free(&route->values);
    }
    free(writer->routes.items);
    table_topics_free(&writer->names);
    schema_topic_disconnect(&writer->schemas);
    sl_buffer_free(&writer->key);
    sl_buffer_free(&writer->value);
}

static sl_kafka_topic_plan plan_of(const kafka_config *config, const char *name) {
    return (sl_kafka_topic_plan){name, config->partitions, config->topic_config};
}

sl_status records_expect(record_writer *writer, const kafka_context *context, sl_strings tables,
                         sl_error *err) {
    const char *topic;
    for (size_t i = 0; i < tables.count; i++)
        SL_TRY(table_topics_find(&writer->names, context, sl_text(tables.items[i]), &topic, err));
    return SL_OK;
}

static sl_status check_policy(const kafka_context *context, const char *topic,
                              const topic_facts *facts, sl_error *err) {
    if (context->rules.keys_name_rows || !topic_rules_is_compacted(facts))
        return context->keeps_newer ? topic_rules_check_keeps_newer(topic, facts, err) : SL_OK;
    return sl_fail(
        err, SL_FATAL,
        "topic %s has cleanup.policy=%s, and in this format a key stands for a table and "
        "not a row, so compaction would destroy changes. Set it to delete, or choose "
        "another topic or format",
        topic, facts->cleanup_policy);
}

static sl_status add_route(record_writer *writer, const sl_record *record, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    const char *name;
    SL_TRY(table_topics_find(&writer->names, context, record->table, &name, err));
    while (writer->routes.count <= record->table_index)
        *SL_PUSH(&writer->routes) = (table_route){.keys.part = PART_KEY, .values.part = PART_VALUE};
    table_route *route = &writer->routes.items[record->table_index];
    sl_kafka_topic_plan plan = plan_of(context->config, name);
    SL_TRY(producer_topic(writer->producer, &plan, &route->topic, err));
    context->host->use_topic(context->host_context, name);
    return check_policy(context, name, &route->topic->facts, err);
}

/* The result is valid until the next call with the same buffer. */
static sl_bytes join(sl_buffer *room, sl_bytes first, sl_bytes second) {
    sl_buffer_reset(room, SCRATCH_KEPT_BYTES);
    sl_buffer_add(room, first);
    sl_buffer_add(room, second);
    return sl_buffer_bytes(room);
}

/* Frames the message's datums, or says in *refusal why a schema cannot be used. */
static sl_status add_frames(record_writer *writer, table_route *route, const sl_record *record,
                            kafka_message *message, const char **refusal, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    const char *topic = route->topic->name;
    const schema_frame *frame;
    if (record->key_schema != NULL) {
        SL_TRY(schema_framing_find(&route->keys, context, &writer->schemas, topic,
                                   record->key_schema, &frame, err));
        *refusal = frame->refusal;
        message->key = join(&writer->key, (sl_bytes){frame->bytes, frame->size}, message->key);
    }
    if (*refusal == NULL && record->value.data != NULL) {
        SL_TRY(schema_framing_find(&route->values, context, &writer->schemas, topic, record->schema,
                                   &frame, err));
        *refusal = frame->refusal;
        message->value = join(&writer->value, (sl_bytes){frame->bytes, frame->size}, record->value);
    }
    return SL_OK;
}

static sl_bytes operation_name(sl_operation operation) {
    return operation == SL_INSERT   ? SL_LITERAL("INSERT")
           : operation == SL_UPDATE ? SL_LITERAL("UPDATE")
                                    : SL_LITERAL("DELETE");
}

static sl_status refuse(kafka_producer *producer, const sl_record *record, const char *reason,
                        sl_error *err) {
    const kafka_context *context = producer->client->context;
    sl_status status =
        context->host->refuse(context->host_context, record, sizeof *record, reason, err);
    /* The operator may raise a limit before the next start. */
    if (status == SL_FATAL)
        learned_limits_forget_sizes(producer->learned);
    return status;
}

static sl_status refuse_size(kafka_producer *producer, const kafka_topic *topic,
                             const sl_record *record, size_t size, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer why = {0};
    producer_explain_size(producer, topic, size, &why);
    return refuse(producer, record, sl_buffer_text(&why), err);
}

/* A topic counts retention from a record's time, so one that is too old gets the time of sending.
 * Only records that have waited make the sink ask whether retention has changed. */
static sl_status choose_time(kafka_producer *producer, kafka_topic *topic, int64_t now_ms,
                             kafka_message *message, sl_error *err) {
    int64_t age_ms = now_ms - message->time_ms;
    if (SL_UNLIKELY(age_ms > UNKNOWN_TOPIC_MAX_AGE_MS))
        SL_TRY(producer_renew_max_age(producer, topic, err));
    if (age_ms > topic->max_age_ms)
        message->time_ms = 0;
    return SL_OK;
}

sl_status records_write(record_writer *writer, const sl_record *record, int64_t now_ms,
                        sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    if (SL_UNLIKELY(record->table_index >= writer->routes.count ||
                    writer->routes.items[record->table_index].topic == NULL))
        SL_TRY(add_route(writer, record, err));
    table_route *route = &writer->routes.items[record->table_index];

    kafka_header headers[HEADER_COUNT] = {
        [HEADER_TABLE] = {SL_LITERAL("table"), record->table},
        [HEADER_OP] = {SL_LITERAL("op"), operation_name(record->operation)},
        [HEADER_ID] = {SL_LITERAL("id"), record->id}};
    kafka_message message = {.partition = RD_KAFKA_PARTITION_UA,
                             .time_ms = record->commit_micros / 1000,
                             .key = record->key_schema != NULL ? record->format_key : record->key,
                             .value = record->value,
                             .headers = headers,
                             .header_count = HEADER_COUNT};
    SL_TRY(choose_time(writer->producer, route->topic, now_ms, &message, err));
    const char *refusal = NULL;
    if (context->encoding == SL_ENCODING_AVRO)
        SL_TRY(add_frames(writer, route, record, &message, &refusal, err));
    if (SL_UNLIKELY(refusal != NULL))
        return refuse(writer->producer, record, refusal, err);

    size_t size = message_size(&message);
    if (SL_UNLIKELY(size > route->topic->limits.record_bytes))
        return refuse_size(writer->producer, route->topic, record, size, err);
    SL_TRY(producer_send(writer->producer, route->topic, &message, err));
    if (!context->rules.tombstones || record->operation != SL_DELETE || record->value.data == NULL)
        return SL_OK;

    /* The tombstone fits, since the value that it lacks was longer than the suffix. */
    headers[HEADER_ID].value = join(&writer->value, record->id, TOMBSTONE_SUFFIX);
    message.value = (sl_bytes){0};
    return producer_send(writer->producer, route->topic, &message, err);
}

static sl_status check_topic_of(record_writer *writer, kafka_client *client, const char *table,
                                sl_error *err) {
    const kafka_context *context = client->context;
    const char *name;
    SL_TRY(table_topics_find(&writer->names, context, sl_text(table), &name, err));
    sl_kafka_topic_plan plan = plan_of(context->config, name);
    bool exists = false;
    bool needs_policy = !context->rules.keys_name_rows || context->keeps_newer;
    topic_facts facts = {0};
    SL_TRY(admin_dry_run(client, &plan, &exists, needs_policy ? &facts : NULL, err));
    const char *planned_policy = config_cleanup_policy(context->config);
    /* The brokers' default policy shows once the topic is created, before its first record. */
    if (!needs_policy || (!exists && planned_policy == NULL))
        return SL_OK;
    if (!exists)
        topic_facts_add(&facts, "cleanup.policy", planned_policy);
    return check_policy(context, name, &facts, err);
}

sl_status records_check(record_writer *writer, kafka_client *client, sl_strings tables,
                        sl_error *err) {
    if (strstr(client->context->config->topic, "{table}") == NULL)
        return check_topic_of(writer, client, "", err);
    for (size_t i = 0; i < tables.count; i++)
        SL_TRY(check_topic_of(writer, client, tables.items[i], err));
    return SL_OK;
}
