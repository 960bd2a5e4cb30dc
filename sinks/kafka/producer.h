/* Sends messages in order through a bounded queue, within each topic's size limits. After any
 * failure it can only be freed. Thread: one user. */
#pragma once

#include "admin.h"
#include "base/map.h"
#include "learned_limits.h"
#include "watch.h"

/* Owns: the producer. */
typedef struct kafka_topic {
    char *name;
    size_t index; /* Among the producer's topics. */
    rd_kafka_topic_t *handle;
    topic_facts facts;
    int64_t max_age_ms;   /* See topic_rules_max_age_ms. */
    int64_t ask_again_ms; /* When that is out of date, by sl_clock_ms. */
    bool needs_max_age;
    int32_t partition_count;           /* As of producer_count_partitions. */
    _Atomic int32_t partitioner_count; /* The same, when librdkafka last placed a key. */
    int32_t grouped_partitions; /* The same, for the batch that is being grouped; 0 if unknown. */
    bool has_missed_stamps;
    size_limits limits;
    size_t round_bytes; /* Sent since the producer was last drained. */
} kafka_topic;

typedef struct kafka_producer {
    kafka_client *client;
    learned_limits *learned;
    size_limits client_limits;
    int64_t settings_life_ms; /* How long a topic's max_age_ms is trusted. */
    SL_VECTOR(kafka_topic *) topics;
    sl_map topics_by_name;
    kafka_watch *watch;  /* NULL unless the user starts one. Owns: the producer. */
    int64_t stored_ms;   /* When the brokers last stored a message, by sl_clock_ms. */
    size_t lone_bytes;   /* Of the message that is on its way alone, or 0. */
    bool has_sent_alone; /* Since producer_trim. */
    sl_buffer value;     /* Of the latest message that had a frame or went alone. */
} kafka_producer;

typedef struct kafka_header {
    sl_bytes name, value;
} kafka_header;

/* Its bytes are copied. */
typedef struct kafka_message {
    int32_t partition; /* Or RD_KAFKA_PARTITION_UA, to go by the key. */
    int64_t time_ms;   /* 0 for now. */
    sl_bytes key, value;
    sl_bytes frame; /* What goes before the value. A tombstone has none. */
    const kafka_header *headers;
    size_t header_count;
} kafka_message;

/* Connects in the background. Fills a zeroed producer, which the caller frees, on failure too. */
SL_MUST_USE sl_status producer_open(kafka_producer *producer, const kafka_context *context,
                                    client_role role, sl_error *err);
void producer_free(kafka_producer *producer);
/* Frees the room that is kept for large messages, unless one has gone since the last call. */
void producer_trim(kafka_producer *producer);

/* Opens those that are not open yet, and creates them if need be. Names may repeat. However many
 * there are, it takes only a few round trips. */
SL_MUST_USE sl_status producer_open_topics(kafka_producer *producer,
                                           const sl_kafka_topic_plan *plans, size_t count,
                                           sl_error *err);
/* NULL unless it is open. */
static inline kafka_topic *producer_find_topic(const kafka_producer *producer, const char *name) {
    return sl_map_get(&producer->topics_by_name, sl_text(name));
}
/* Opens one topic and finds it. */
SL_MUST_USE sl_status producer_topic(kafka_producer *producer, const sl_kafka_topic_plan *plan,
                                     kafka_topic **topic, sl_error *err);

/* Reads again the settings of each topic that is marked as needs_max_age. */
SL_MUST_USE sl_status producer_renew_max_ages(kafka_producer *producer, sl_error *err);

/* Asks, in one request, how many partitions each open topic has now. */
SL_MUST_USE sl_status producer_count_partitions(kafka_producer *producer, sl_error *err);

static inline size_t message_size(const kafka_message *message) {
    /* A record's overhead has room for the lengths of a few headers. */
    enum { INCLUDED_HEADERS = 3, HEADER_LENGTHS_BYTES = 8 };
    size_t size = message->key.size + message->frame.size + message->value.size;
    if (message->header_count > INCLUDED_HEADERS)
        size += (message->header_count - INCLUDED_HEADERS) * HEADER_LENGTHS_BYTES;
    for (size_t i = 0; i < message->header_count; i++)
        size += message->headers[i].name.size + message->headers[i].value.size;
    return size_limits_of_record(size);
}

/* Says in `why` which limit a message of this size is over, and how to raise it. */
void producer_explain_size(const kafka_producer *producer, const kafka_topic *topic, size_t size,
                           sl_buffer *why);

/* The message must be within the topic's record_bytes. Blocks while the queue is full. */
SL_MUST_USE sl_status producer_send(kafka_producer *producer, kafka_topic *topic,
                                    const kafka_message *message, sl_error *err);
/* Takes the delivery reports that have come, and fails if any message has. */
SL_MUST_USE sl_status producer_poll(kafka_producer *producer, sl_error *err);
/* Waits for the next delivery report. Some message must lack one. */
SL_MUST_USE sl_status producer_await_report(kafka_producer *producer, sl_error *err);
/* SL_OK means that the brokers have reported every message as stored. */
SL_MUST_USE sl_status producer_drain(kafka_producer *producer, sl_error *err);
