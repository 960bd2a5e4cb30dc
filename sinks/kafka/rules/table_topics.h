/* Gives each table its topic, and refuses one that would meet another by accident of their names.
 * Tables that `topic` or a route sends to one topic share it on purpose. No I/O.
 * Thread: one user. */
#pragma once

#include "base/map.h"
#include "names.h"

typedef struct table_topic table_topic;

/* A zeroed one is empty. Owns: an entry for each table that it has been asked about. */
typedef struct table_topics {
    SL_VECTOR(table_topic *) all;
    sl_map by_table;
    /* The first table of each topic as Kafka compares names, and of each name before the routes. */
    sl_map by_compared, by_unrouted;
} table_topics;

void table_topics_free(table_topics *topics);

/* *topic is valid until the set is freed. */
SL_MUST_USE sl_status table_topics_find(table_topics *topics, const kafka_context *context,
                                        sl_bytes table, const char **topic, sl_error *err);
/* The topic of one of `all`. */
const char *table_topics_at(const table_topics *topics, size_t index);
