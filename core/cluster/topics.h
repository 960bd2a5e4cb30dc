/* The cluster's topics: their names, and making sure that they are there. Thread: any. */
#pragma once

#include "cluster/client.h"

/* Those that hold something. Only the first partition of each is used, which orders it. */
typedef enum sl_log_topic {
    SL_TOPIC_CONFIG,
    SL_TOPIC_STATE,
    SL_TOPIC_STATUS,
    SL_TOPIC_COUNT
} sl_log_topic;

/* Owns: the caller, as for the next. */
char *sl_topic_name(const sl_cluster_config *config, sl_log_topic topic);
/* An empty topic with a partition for each task, for the consumer group to share out. */
char *sl_task_topic_name(const sl_cluster_config *config, const char *connector,
                         uint32_t task_count);

/* Each of these polls the client. This one waits until the brokers know the topic's leaders, or
 * that there is no such topic. */
SL_MUST_USE sl_status sl_topic_find(sl_kafka *client, const char *name, sl_patience patience,
                                    bool *exists, sl_error *err);
/* Whether any connector of the group has a task topic. */
SL_MUST_USE sl_status sl_task_topics_exist(sl_kafka *client, sl_patience patience, bool *exist,
                                           sl_error *err);
/* Creates it if it is missing, and refuses one whose settings would lose what it holds. */
SL_MUST_USE sl_status sl_topic_ensure(sl_kafka *client, sl_log_topic topic, sl_patience patience,
                                      sl_error *err);
/* The second half of that. */
SL_MUST_USE sl_status sl_topic_check(sl_kafka *client, sl_log_topic topic, sl_patience patience,
                                     sl_error *err);
SL_MUST_USE sl_status sl_task_topic_ensure(sl_kafka *client, const char *name, uint32_t task_count,
                                           sl_patience patience, sl_error *err);
SL_MUST_USE sl_status sl_task_topic_delete(sl_kafka *client, const char *name, sl_patience patience,
                                           sl_error *err);
