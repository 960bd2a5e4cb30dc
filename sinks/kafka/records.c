#include "records.h"

#include "base/os/clock.h"
#include "base/text/backfill_advice.h"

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
    schema_channel_close(&writer->schemas);
    free(writer->batch.items);
    sl_buffer_free(&writer->key);
    sl_buffer_free(&writer->value);
}

static sl_kafka_topic_plan plan_of(const kafka_config *config, const char *name) {
    return (sl_kafka_topic_plan){
        .name = name, .partitions = config->partitions, .config = config->topic_config};
}

sl_status records_expect(record_writer *writer, const kafka_context *context, sl_strings tables,
                         sl_error *err) {
    const char *topic;
    for (size_t i = 0; i < tables.count; i++)
        SL_TRY(table_topics_find(&writer->names, context, sl_text(tables.items[i]), &topic, err));
    return SL_OK;
}

/* A backfill's rows come in their place among the changes, so compaction keeps the right ones. */
static sl_status check_keeps_newer(const kafka_context *context, const char *topic,
                                   const topic_facts *facts, sl_error *err) {
    if (!context->keeps_newer || topic_rules_check_keeps_newer(topic, facts, err) == SL_OK)
        return SL_OK;
    SL_AUTO_FREE char *healing = sl_backfill_advice(context->connector);
    return sl_fail(err, err->status, "%s. %s", err->message, healing);
}

static sl_status check_policy(const kafka_context *context, const char *topic,
                              const topic_facts *facts, sl_error *err) {
    if (context->rules.keys_name_rows || !topic_rules_is_compacted(facts))
        return check_keeps_newer(context, topic, facts, err);
    return sl_fail(
        err, SL_FATAL,
        "topic %s has cleanup.policy=%s, and in this format a key stands for a table and "
        "not a row, so compaction would destroy changes. Set it to delete, or choose "
        "another topic or format",
        topic, facts->cleanup_policy);
}

/* Preparing a batch ----------------------------------------------------------------------------*/

static table_route *route_of(record_writer *writer, const sl_record *record) {
    while (SL_UNLIKELY(writer->routes.count <= record->table_index))
        *SL_PUSH(&writer->routes) = (table_route){.keys.part = PART_KEY, .values.part = PART_VALUE};
    return &writer->routes.items[record->table_index];
}

/* Gives a topic to each record's route that has none. */
static sl_status add_routes(record_writer *writer, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    SL_AUTO_FREE sl_kafka_topic_plan *plans = sl_alloc(writer->batch.count * sizeof *plans);
    size_t count = 0;
    const char *name;
    SL_FOR_EACH (record, &writer->batch) {
        if (route_of(writer, record)->topic != NULL)
            continue;
        SL_TRY(table_topics_find(&writer->names, context, record->table, &name, err));
        plans[count++] = plan_of(context->config, name);
    }
    SL_TRY(producer_open_topics(writer->producer, plans, count, err));
    SL_FOR_EACH (record, &writer->batch) {
        table_route *route = route_of(writer, record);
        if (route->topic != NULL)
            continue;
        SL_TRY(table_topics_find(&writer->names, context, record->table, &name, err));
        route->topic = producer_find_topic(writer->producer, name);
        context->host->use_topic(context->host_context, name);
        SL_TRY(check_policy(context, name, &route->topic->facts, err));
    }
    return SL_OK;
}

/* Only records that have waited make the sink ask whether retention has changed. */
static sl_status renew_max_ages(record_writer *writer, sl_error *err) {
    int64_t clock_ms = sl_clock_ms();
    bool is_needed = false;
    SL_FOR_EACH (record, &writer->batch) {
        kafka_topic *topic = route_of(writer, record)->topic;
        if (SL_UNLIKELY(clock_ms >= topic->ask_again_ms) &&
            writer->now_ms - record->commit_micros / 1000 > UNKNOWN_TOPIC_MAX_AGE_MS)
            is_needed = topic->needs_max_age = true;
    }
    return is_needed ? producer_renew_max_ages(writer->producer, err) : SL_OK;
}

static sl_status prepare_frames(record_writer *writer, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    schema_channel *channel = &writer->schemas;
    channel->now_ms = sl_clock_ms();
    bool has_news = false;
    SL_FOR_EACH (record, &writer->batch) {
        table_route *route = route_of(writer, record);
        const char *topic = route->topic->name;
        const schema_frame *key = NULL, *value;
        if (record->key_schema != NULL)
            SL_TRY(schema_framing_prepare(&route->keys, context, channel, topic, record->key_schema,
                                          record->commit_micros, &key, err));
        if ((key == NULL || key->refusal == NULL) && record->value.data != NULL)
            SL_TRY(schema_framing_prepare(&route->values, context, channel, topic, record->schema,
                                          record->commit_micros, &value, err));
        has_news |= route->keys.latest.is_due || route->values.latest.is_due;
    }
    for (size_t i = 0; has_news && i < writer->batch.count; i++) {
        table_route *route = route_of(writer, &writer->batch.items[i]);
        SL_TRY(schema_framing_settle(&route->keys, context, channel, route->topic->name, err));
        SL_TRY(schema_framing_settle(&route->values, context, channel, route->topic->name, err));
    }
    return schema_topic_await(&channel->publisher, err);
}

sl_status records_prepare(record_writer *writer, const sl_batch *batch, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    writer->now_ms = sl_clock_wall() / SL_MILLISECOND;
    writer->batch.count = 0;
    bool lacks_routes = false;
    for (size_t i = 0, count = context->host->batch_count(batch); i < count; i++) {
        sl_record *record = SL_PUSH(&writer->batch);
        context->host->batch_record(batch, i, record, sizeof *record);
        lacks_routes |= route_of(writer, record)->topic == NULL;
    }
    if (lacks_routes)
        SL_TRY(add_routes(writer, err));
    if (context->encoding == SL_ENCODING_AVRO)
        SL_TRY(prepare_frames(writer, err));
    return renew_max_ages(writer, err);
}

/* Sending it -----------------------------------------------------------------------------------*/

/* The result is valid until the next call with the same buffer. */
static sl_bytes join(sl_buffer *room, sl_bytes first, sl_bytes second) {
    sl_buffer_reset(room, SCRATCH_KEPT_BYTES);
    sl_buffer_add(room, first);
    sl_buffer_add(room, second);
    return sl_buffer_bytes(room);
}

/* Frames the message's datums. Gives NULL, or why a schema cannot be used. */
static const char *add_frames(record_writer *writer, const table_route *route,
                              const sl_record *record, kafka_message *message) {
    if (record->key_schema != NULL) {
        const schema_frame *frame = schema_framing_find(&route->keys, record->key_schema);
        if (frame->refusal != NULL)
            return frame->refusal;
        message->key = join(&writer->key, (sl_bytes){frame->bytes, frame->size}, message->key);
    }
    if (record->value.data == NULL)
        return NULL;
    const schema_frame *frame = schema_framing_find(&route->values, record->schema);
    message->value = join(&writer->value, (sl_bytes){frame->bytes, frame->size}, record->value);
    return frame->refusal;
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
 */
static int64_t choose_time(const kafka_topic *topic, const sl_record *record, int64_t now_ms) {
    int64_t commit_ms = record->commit_micros / 1000;
    return now_ms - commit_ms > topic->max_age_ms ? 0 : commit_ms;
}

static sl_status send_record(record_writer *writer, const sl_record *record, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    const table_route *route = &writer->routes.items[record->table_index];
    kafka_header headers[HEADER_COUNT] = {
        [HEADER_TABLE] = {SL_LITERAL("table"), record->table},
        [HEADER_OP] = {SL_LITERAL("op"), operation_name(record->operation)},
        [HEADER_ID] = {SL_LITERAL("id"), record->id}};
    kafka_message message = {.partition = RD_KAFKA_PARTITION_UA,
                             .time_ms = choose_time(route->topic, record, writer->now_ms),
                             .key = record->key_schema != NULL ? record->format_key : record->key,
                             .value = record->value,
                             .headers = headers,
                             .header_count = HEADER_COUNT};
    const char *refusal =
        context->encoding == SL_ENCODING_AVRO ? add_frames(writer, route, record, &message) : NULL;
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

sl_status records_send(record_writer *writer, sl_error *err) {
    SL_FOR_EACH (record, &writer->batch)
        SL_TRY(send_record(writer, record, err));
    return SL_OK;
}

/* Checking -------------------------------------------------------------------------------------*/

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
