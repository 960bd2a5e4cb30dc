/* The compacted topic that gives consumers the schema for a fingerprint, where there is no
 * registry. Thread: one user. */
#pragma once

#include "producer.h"

/* Has a producer of its own, outside the records' transactions: Kafka makes a transaction visible
 * one partition at a time, so within it a record could show before its schema. Zeroed, it is idle.
 */
typedef struct schema_publisher {
    kafka_producer producer;
} schema_publisher;

/* Sends the schema, unless `refusal` says why the brokers will never take it. */
SL_MUST_USE sl_status schema_topic_publish(schema_publisher *publisher,
                                           const kafka_context *context, const sl_schema *schema,
                                           sl_buffer *refusal, sl_error *err);
/* On SL_OK the brokers have stored every schema that was sent. */
SL_MUST_USE sl_status schema_topic_await(schema_publisher *publisher, sl_error *err);
/* Gives up its connections until they are needed again. */
void schema_topic_disconnect(schema_publisher *publisher);

/* Creates nothing. */
SL_MUST_USE sl_status schema_topic_check(kafka_client *client, sl_error *err);
