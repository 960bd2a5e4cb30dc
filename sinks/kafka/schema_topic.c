#include "schema_topic.h"

#include <inttypes.h>

static sl_status check_compacted(const kafka_context *context, const topic_facts *facts,
                                 sl_error *err) {
    return admin_require_compaction(context, context->config->schema_topic, facts, "a schema",
                                    "schema_topic", err);
}

static sl_status find_topic(kafka_producer *producer, const kafka_context *context,
                            kafka_topic **topic, sl_error *err) {
    sl_kafka_topic_plan plan = admin_compacted_plan(context->config->schema_topic);
    if (producer->client != NULL)
        return producer_topic(producer, &plan, topic, err);
    SL_TRY(producer_open(producer, context, ROLE_PRODUCER, err));
    SL_TRY(producer_topic(producer, &plan, topic, err));
    return check_compacted(context, &(*topic)->facts, err);
}

static sl_status publish(kafka_producer *producer, const kafka_context *context,
                         const sl_schema *schema, sl_buffer *refusal, sl_error *err) {
    kafka_topic *topic;
    SL_TRY(find_topic(producer, context, &topic, err));
    SL_AUTO_FREE char *key = sl_format("%016" PRIx64, schema->fingerprint);
    kafka_message message = {
        .partition = RD_KAFKA_PARTITION_UA, .key = sl_text(key), .value = schema->json};
    if (message_size(&message) > topic->limits.record_bytes) {
        sl_buffer_add(refusal, SL_LITERAL("its schema cannot be published, as "));
        producer_explain_size(producer, topic, message_size(&message), refusal);
        return SL_OK;
    }
    return producer_send(producer, topic, &message, err);
}

sl_status schema_topic_publish(schema_publisher *publisher, const kafka_context *context,
                               const sl_schema *schema, sl_buffer *refusal, sl_error *err) {
    if (publish(&publisher->producer, context, schema, refusal, err) != SL_OK)
        return sl_wrap(err, "publish schema %.*s to schema_topic", SL_SPAN(schema->name));
    return SL_OK;
}

sl_status schema_topic_await(schema_publisher *publisher, sl_error *err) {
    if (publisher->producer.client != NULL && producer_drain(&publisher->producer, err) != SL_OK)
        return sl_wrap(err, "publish schemas to schema_topic");
    return SL_OK;
}

void schema_topic_disconnect(schema_publisher *publisher) {
    producer_free(&publisher->producer);
}

sl_status schema_topic_check(kafka_client *client, sl_error *err) {
    if (admin_check_compacted(client, client->context->config->schema_topic, check_compacted,
                              &(bool){0}, err) != SL_OK)
        return sl_wrap(err, "schema_topic");
    return SL_OK;
}
