/* `worker.kafka` holds default settings for each Kafka sink that names no brokers, as a Kafka
 * Connect worker does for its connectors. They are merged into the sink's settings, which are then
 * bound like any others. Thread: any. */
#pragma once

#include "config/config.h"

#define SL_KAFKA_SINK_TYPE "kafka"

/* A copy of the worker's block without what only the plugin knows. Owns: the caller. */
sl_settings sl_worker_kafka_set_aside(const sl_settings *worker);
/* Checks the plugin's part of the block, and keeps it in the config. The rest of the worker's block
 * must have been bound. */
SL_MUST_USE sl_status sl_worker_kafka_make(sl_config *config, const sl_settings *worker,
                                           sl_setting_error *err);

bool sl_worker_kafka_applies(const sl_config *config, const char *type, const sl_settings *sink);
/* The first step for such a sink: adds the brokers, without which its own settings cannot be
 * checked. Also resolves its `properties`, so that those which pass the policy are those which are
 * used. A sink from the API is refused if it would change how the worker signs in. */
SL_MUST_USE sl_status sl_worker_kafka_add_brokers(const sl_config *config, const sl_plugin *plugin,
                                                  sl_settings *settings, sl_setting_error *err);
/* The second step, once `sink` is bound from those settings: adds the other defaults to them. */
SL_MUST_USE sl_status sl_worker_kafka_merge(const sl_config *config, const sl_sink_config *sink,
                                            sl_settings *settings, sl_setting_error *err);

/* Sets a Kafka sink's kafka_topic and kafka_brokers. */
SL_MUST_USE sl_status sl_kafka_read_destination(sl_sink_config *sink, const sl_settings *settings,
                                                sl_option_memory *memory, sl_setting_error *err);
/* A `topic` with {connector} filled in, as Kafka compares it. Owns: the caller. */
char *sl_kafka_compared_topic(const char *topic, const char *connector);
/* Whether two connectors' names differ, but count as the same within a topic's name. */
bool sl_kafka_confuses_names(const char *connector, const char *other);
/* Fails if the names of two connectors differ, but give their Kafka sinks the same topics. */
SL_MUST_USE sl_status sl_kafka_compare_topics(const sl_connector_config *connector,
                                              const sl_connector_config *other,
                                              sl_setting_error *err);
