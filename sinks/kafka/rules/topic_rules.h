/* What follows from a topic's settings. No I/O. Thread: any. */
#pragma once

#include "base/error.h"

/* How old a record's time may be where the topic's settings cannot be read. */
enum { UNKNOWN_TOPIC_MAX_AGE_MS = 60 * 1000 };

/* What the broker says of a topic. All is zero where the account may not ask. */
typedef struct topic_facts {
    size_t max_batch_bytes;
    char cleanup_policy[32];
    int64_t retention_ms; /* Negative for no limit. */
    int64_t min_compaction_lag_ms;
    int64_t max_time_lag_ms; /* The broker refuses a record whose time is older. */
} topic_facts;

/* Takes in one of the topic's settings, if it matters here. */
void topic_facts_add(topic_facts *facts, const char *name, const char *value);
bool topic_rules_is_compacted(const topic_facts *facts);

/* The age up to which a record can have its commit time as its time: half of the shortest span
 * that the topic counts from that time. INT64_MAX if there is none. */
int64_t topic_rules_max_age_ms(const topic_facts *facts);

/* Fails unless the facts show that past changes cannot replace newer values in the topic. */
SL_MUST_USE sl_status topic_rules_check_keeps_newer(const char *topic, const topic_facts *facts,
                                                    sl_error *err);
