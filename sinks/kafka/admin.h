/* Finds, creates and describes topics. Thread: the client's user. */
#pragma once

#include "client.h"
#include "topic_rules.h"

typedef struct topic_plan {
    const char *name;
    int64_t partitions; /* 0 for the broker's default. */
    sl_strings config;  /* Valid "name=value" pairs. */
} topic_plan;

/* Waits until a broker answers, about the topic unless that is NULL. */
SL_MUST_USE sl_status admin_connect(kafka_client *client, rd_kafka_topic_t *topic, sl_error *err);

/* Waits until the topic can be written to, and creates it first if that is needed and allowed. */
SL_MUST_USE sl_status admin_ensure(kafka_client *client, rd_kafka_topic_t *topic,
                                   const topic_plan *plan, sl_error *err);
/* Fails where admin_ensure would, but creates nothing. */
SL_MUST_USE sl_status admin_rehearse(kafka_client *client, const topic_plan *plan, bool *exists,
                                     sl_error *err);

SL_MUST_USE sl_status admin_describe(kafka_client *client, const char *topic, topic_facts *facts,
                                     sl_error *err);
/* Fails if the facts show that `what` would expire from the topic, which `option` names. Warns if
 * they do not say. */
SL_MUST_USE sl_status admin_require_compaction(const kafka_site *site, const char *topic,
                                               const topic_facts *facts, const char *what,
                                               const char *option, sl_error *err);
