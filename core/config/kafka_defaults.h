/* `worker.kafka`: the Kafka sink's settings for each such sink that names no brokers, as a Kafka
 * Connect worker has them for its connectors. A message starts with the setting's name.
 * Thread: any. */
#pragma once

#include "config/config.h"

#define SL_KAFKA_SINK_TYPE "kafka"

/* A copy of the worker's block without what only the plugin knows. Owns: the caller. */
sl_settings sl_worker_kafka_set_aside(const sl_settings *worker);
/* Once the rest of the worker's block is bound: checks the whole block's part, and keeps it in the
 * config. */
SL_MUST_USE sl_status sl_worker_kafka_make(sl_config *config, const sl_settings *worker,
                                           sl_error *err);

bool sl_worker_kafka_applies(const sl_config *config, const char *type, const sl_settings *sink);
/* Adds it to a sink whose `own` settings are bound. It is resolved anew, and under no policy. */
SL_MUST_USE sl_status sl_worker_kafka_lend(const sl_config *config, const sl_settings *own,
                                           sl_sink_config *sink, sl_option_memory *memory,
                                           sl_error *err);

/* Whether two connectors' names differ, but count as the same within a topic's name. */
bool sl_kafka_confuses_names(const char *connector, const char *other);
/* Fails if the names of two connectors differ, but give their Kafka sinks the same topics. */
SL_MUST_USE sl_status sl_kafka_check_topics_differ(const sl_connector_config *connector,
                                                   const sl_connector_config *other, sl_error *err);
