/* Topic names: the `topic` option, and the topic that it gives each table. No I/O.
 * Thread: one user per topic_set; a topic never changes, so any thread may read it. */
#pragma once

#include "base/error.h"
#include "base/map.h"

typedef struct pubsub_topic {
    uint32_t index; /* Within its set. */
    char *name;     /* projects/P/topics/T */
    char *routing;  /* The header x-goog-request-params. */
} pubsub_topic;

/* Start with {.pattern = ...}, a valid one that outlives the set. Owns: its topics. */
typedef struct topic_set {
    const char *pattern;
    SL_VECTOR(pubsub_topic *) all, by_table_index;
    sl_map by_name;
    /* With {table}: the table that each topic's name is taken by. `texts` owns both. */
    sl_map table_by_name;
    sl_string_list texts;
} topic_set;

SL_MUST_USE sl_status topic_pattern_validate(const char *pattern, sl_error *err);
bool topic_pattern_is_fixed(const char *pattern);

/* Takes the topics' names for the tables that are known ahead, so that a clash between two stops
 * the sink whichever has the first record. */
SL_MUST_USE sl_status topic_set_expect(topic_set *set, sl_strings tables, sl_error *err);
/* Fails if the table makes an invalid id, or if {table} gives another table the same one. */
SL_MUST_USE sl_status topic_set_find(topic_set *set, sl_bytes table, uint32_t table_index,
                                     const pubsub_topic **topic, sl_error *err);
void topic_set_free(topic_set *set);

/* "field=name", URL-encoded, by which Google routes a request. Owns: the caller. */
char *topic_routing(const char *field, const char *name);
