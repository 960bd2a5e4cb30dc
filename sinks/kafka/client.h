/* The sink's use of the Kafka client layer in rpc/kafka: it adds the host's log and tokens, and
 * delivery reports. Thread: one user; only the log comes from librdkafka's threads. */
#pragma once

#include "base/string_list.h"
#include "rpc/kafka/client.h"
#include "rules/properties.h"
#include "rules/size_limits.h"

typedef struct kafka_client {
    const kafka_context *context;
    sl_kafka kafka;

    size_t unreported;                   /* Messages that have no delivery report yet. */
    uint64_t sent_bytes, reported_bytes; /* Totals, by client_weight. */
    rd_kafka_resp_err_t delivery_error;  /* Of the first message that failed. */
    struct kafka_topic *failed_topic;    /* Its topic, which is its opaque. */

    /* Until when a quota holds the client back, by sl_clock_ms. Thread: any. */
    _Atomic int64_t throttled_until_ms;

    int64_t default_replicas; /* The brokers' default.replication.factor; 0 until it is asked. */
    /* Unless it is NULL, a topic that is missing and may not be created is added to it, and is no
     * failure. Borrowed. */
    sl_string_list *missing_topics;
} kafka_client;

/* Connects in the background. Owns: the caller frees *client, on failure too. */
SL_MUST_USE sl_status client_open(const kafka_context *context, client_role role,
                                  kafka_client **client, sl_error *err);
/* Accepts NULL. Drops what is not sent. Every topic handle must have been destroyed. */
void client_free(kafka_client **client);
/* Drops what is not sent, and takes the reports for it. */
void client_purge(kafka_client *client);

/* A message's share of the queue. A delivery report tells no more of its size than this. */
static inline size_t client_weight(size_t key_bytes, size_t value_bytes) {
    return size_limits_of_record(key_bytes + value_bytes);
}

/* The sink's timeout, from now. */
static inline sl_kafka_deadline client_deadline(const kafka_client *client) {
    return sl_kafka_deadline_new(&client->kafka, NULL);
}

/* Whether a message was dropped because of another's failure. */
static inline bool client_is_purged(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
}
