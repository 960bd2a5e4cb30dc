/* Creates and describes topics as the sink's options say. Thread: the client's user. */
#pragma once

#include "client.h"
#include "rpc/kafka/admin.h"
#include "rules/topic_rules.h"

/* Waits until a broker answers. */
SL_MUST_USE sl_status admin_connect(kafka_client *client, sl_error *err);

/* Two steps that wait until the topics can be written to, and create them first if that is needed
 * and allowed. The first does what it can from the list of all topics, and marks those in is_ready.
 * The second does the rest, or says what is wrong. It needs the topics' handles to be open, since
 * it would otherwise make some with default settings. */
SL_MUST_USE sl_status admin_ensure_by_list(kafka_client *client, const sl_kafka_topic_plan *plans,
                                           size_t count, bool *is_ready, sl_error *err);
SL_MUST_USE sl_status admin_ensure_by_name(kafka_client *client, const sl_kafka_topic_plan *plans,
                                           size_t count, bool *is_ready, sl_error *err);
/* Fails where those steps would, but creates nothing. Fills *facts if the topic exists, unless
 * that is NULL. */
SL_MUST_USE sl_status admin_dry_run(kafka_client *client, const sl_kafka_topic_plan *plan,
                                    bool *exists, topic_facts *facts, sl_error *err);
/* Fails if the client's missing_topics has any, and names them all. */
SL_MUST_USE sl_status admin_report_missing(const kafka_client *client, sl_error *err);

/* Adds the name of each topic that the account may see. */
SL_MUST_USE sl_status admin_list(kafka_client *client, sl_string_list *names, sl_error *err);
/* Fills the facts of each topic, in a few requests. */
SL_MUST_USE sl_status admin_describe(kafka_client *client, sl_strings topics, topic_facts *facts,
                                     sl_error *err);

/* The plan of the checkpoint, schema and watermark topics. Borrows the name. */
sl_kafka_topic_plan admin_compacted_plan(const char *name);
/* Fails if the facts show that `what` would expire from the topic, which `option` names. Warns if
 * they do not say. */
SL_MUST_USE sl_status admin_require_compaction(const kafka_context *context, const char *topic,
                                               const topic_facts *facts, const char *what,
                                               const char *option, sl_error *err);

typedef sl_status topic_judge(const kafka_context *context, const topic_facts *facts,
                              sl_error *err);
/* Fails where such a topic could not be created, or exists and does not pass `judge`. */
SL_MUST_USE sl_status admin_check_compacted(kafka_client *client, const char *topic,
                                            topic_judge *judge, bool *exists, sl_error *err);
