/* Finds, creates, describes and deletes topics. Each request polls the client. Thread: any. */
#pragma once

#include <jansson.h>

#include "rpc/kafka/client.h"

/* Asks about `topic`, or if that is NULL about all topics or none. Owns: on SL_OK, the caller
 * destroys *metadata. */
SL_MUST_USE sl_status sl_kafka_admin_metadata(sl_kafka *client, rd_kafka_topic_t *topic, bool all,
                                              sl_kafka_deadline deadline,
                                              const rd_kafka_metadata_t **metadata, sl_error *err);

typedef struct sl_kafka_topic_info {
    bool exists;
    int partition_count, replica_count, broker_count;
    int32_t broker_id; /* Of any one broker, or negative. */
} sl_kafka_topic_info;

/* Waits until the brokers know the topic's leaders, or that there is no such topic. */
SL_MUST_USE sl_status sl_kafka_admin_find(sl_kafka *client, const char *name,
                                          sl_kafka_deadline deadline, sl_kafka_topic_info *info,
                                          sl_error *err);
/* Waits until a topic that has just been created can be written to. */
SL_MUST_USE sl_status sl_kafka_admin_await(sl_kafka *client, const char *name,
                                           sl_kafka_deadline deadline, sl_error *err);

typedef struct sl_kafka_topic_plan {
    const char *name;
    int64_t partitions; /* 0 for the broker's default. */
    sl_strings config;  /* Valid "name=value" pairs. */
    sl_strings modest;  /* If not empty, takes the place of a config that a policy refuses. */
} sl_kafka_topic_plan;

/* The replicas of a new topic: one on each broker up to three, or `least` if that is more. */
int64_t sl_kafka_admin_replicas(int64_t broker_count, int64_t least);
/* A dry run only asks whether it would work. *is_new is false if another client was first. */
SL_MUST_USE sl_status sl_kafka_admin_create(sl_kafka *client, const sl_kafka_topic_plan *plan,
                                            int64_t replicas, bool is_dry_run,
                                            sl_kafka_deadline deadline, bool *is_new,
                                            sl_error *err);
/* Asks for all of them in one request, with their `config`. A refusal only leaves is_new[i] false.
 */
SL_MUST_USE sl_status sl_kafka_admin_create_many(sl_kafka *client, const sl_kafka_topic_plan *plans,
                                                 size_t count, int64_t replicas,
                                                 sl_kafka_deadline deadline, bool *is_new,
                                                 sl_error *err);
/* A topic that is already gone is no failure. */
SL_MUST_USE sl_status sl_kafka_admin_delete(sl_kafka *client, const char *name,
                                            sl_kafka_deadline deadline, sl_error *err);

/* A topic's or a broker's settings. */
typedef struct sl_kafka_description {
    const char *name;
    json_t *settings;            /* The caller's object. They are added to it as strings. */
    rd_kafka_resp_err_t refusal; /* Such as a missing right. It is for the caller to judge. */
} sl_kafka_description;

/* Fills them all from one request. */
SL_MUST_USE sl_status sl_kafka_admin_describe(sl_kafka *client, rd_kafka_ResourceType_t type,
                                              sl_kafka_description *descriptions, size_t count,
                                              sl_kafka_deadline deadline, sl_error *err);
