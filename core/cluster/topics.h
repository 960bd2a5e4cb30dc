/* The cluster's topics: their names, and making sure that they are there. Thread: any. */
#pragma once

#include "cluster/client.h"
#include "rpc/kafka/admin.h"

/* The topics that hold records. Each uses only its first partition, so its records are in order. */
typedef enum sl_cluster_topic {
    SL_TOPIC_CONFIG,
    SL_TOPIC_STATE,
    SL_TOPIC_STATUS,
    SL_TOPIC_COUNT
} sl_cluster_topic;

/* Owns: the caller frees both names. */
char *sl_topic_name(const sl_cluster_config *config, sl_cluster_topic topic);
/* An empty topic with a partition for each task, for the consumer group to share out. */
char *sl_task_topic_name(const sl_cluster_config *config, const char *connector,
                         uint32_t task_count);

/* Whether any connector of the group has a task topic. */
SL_MUST_USE sl_status sl_task_topics_exist(sl_kafka *client, sl_kafka_deadline deadline,
                                           bool *exist, sl_error *err);
/* Creates the topic if it is missing, and refuses one whose settings would lose what it holds. */
SL_MUST_USE sl_status sl_topic_ensure(sl_kafka *client, sl_cluster_topic topic,
                                      sl_kafka_deadline deadline, sl_error *err);
/* Refuses such a topic too, but creates nothing. */
SL_MUST_USE sl_status sl_topic_check(sl_kafka *client, sl_cluster_topic topic,
                                     sl_kafka_deadline deadline, sl_error *err);
SL_MUST_USE sl_status sl_task_topic_ensure(sl_kafka *client, const char *name, uint32_t task_count,
                                           sl_kafka_deadline deadline, sl_error *err);
