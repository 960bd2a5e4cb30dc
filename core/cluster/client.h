/* The cluster's use of the Kafka client layer in rpc/kafka. Thread: any, unless stated. */
#pragma once

#include "base/token_provider.h"
#include "config/config.h"
#include "rpc/kafka/client.h"

/* Says where Google's tokens come from. Thread: before any client is opened. */
void sl_cluster_client_use_tokens(sl_token_provider *provider);
/* Needs no broker. The message starts with the setting's name. */
SL_MUST_USE sl_status sl_cluster_client_check_properties(const sl_cluster_config *config,
                                                         sl_error *err);

/* The user's properties have passed that check, and cannot change `settings`. Owns: takes `conf`,
 * which has any callbacks of the caller's. The caller calls sl_kafka_close, on failure too. */
SL_MUST_USE sl_status sl_cluster_client_open(sl_kafka *client, const sl_cluster_config *config,
                                             rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                             const sl_kafka_setting *settings, sl_error *err);

static inline const sl_cluster_config *sl_cluster_client_config(const sl_kafka *client) {
    return client->setup.context;
}

/* Queues a record for the topic's first partition. NULL data in the value deletes the key. */
SL_MUST_USE sl_status sl_cluster_client_send(sl_kafka *client, const char *topic, sl_bytes key,
                                             sl_bytes value, sl_kafka_deadline deadline,
                                             sl_error *err);
