/* Topic names: the options, and the topic that they give each table or route. No I/O.
 * Thread: one user per topic_set; any thread may read a topic for which a message is queued. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "config.h"

typedef struct pubsub_topic {
    uint32_t index; /* Within its set. */
    char *name;     /* projects/P/topics/T */
    char *routing;  /* The header x-goog-request-params. */
    char *route;    /* The one that leads here, if the pattern has {route}. */
    bool has_watermarks;
    bool is_missing; /* Only for the set's user. */
} pubsub_topic;

/* Start with a valid pattern that outlives the set, and with {route} also max_routes and
 * allowed_ids. Owns: its topics. */
typedef struct topic_set {
    const char *pattern;
    size_t max_routes, route_count; /* Of the topics that routes lead to. */
    sl_strings allowed_ids;
    bool may_have_missing; /* Since topic_set_release_missing. */
    SL_VECTOR(pubsub_topic *) all, by_table_index, released;
    sl_map by_name;
    /* With {table}: the table that each topic's name is taken by. `texts` owns both. */
    sl_map table_by_name;
    sl_string_list texts;
    sl_buffer scratch;
} topic_set;

/* Checks `topic`, `project` and `watermark_topic`. `flags` are the setup's. */
SL_MUST_USE sl_status topic_options_validate(const pubsub_config *config, uint64_t flags,
                                             sl_error *err);
/* `topic`, or its default. Owns: the caller. */
char *topic_pattern_of(const pubsub_config *config);
bool topic_pattern_has_table(const char *pattern);
bool topic_pattern_has_route(const char *pattern);

/* Takes the topics' names for the tables that are known ahead, so that a clash between two stops
 * the sink whichever has the first record. */
SL_MUST_USE sl_status topic_set_expect(topic_set *set, sl_strings tables, sl_error *err);
/* For a pattern without {route}. Fails if the table makes an invalid id, or if {table} gives
 * another table the same one. */
SL_MUST_USE sl_status topic_set_find(topic_set *set, sl_bytes table, uint32_t table_index,
                                     const pubsub_topic **topic, sl_error *err);
/* For a pattern with {route}. If the route can have no topic, sets *topic to NULL and `objection`
 * to the reason. Fails if {table} gives another table the same topic. */
SL_MUST_USE sl_status topic_set_route(topic_set *set, sl_bytes table, sl_bytes route,
                                      const pubsub_topic **topic, sl_error *objection,
                                      sl_error *err);
/* Pub/Sub has said that a route's topic does not exist. */
void topic_set_note_missing(topic_set *set, const pubsub_topic *topic);
/* Gives the places of those topics to later routes. Call it only while no message is queued. */
void topic_set_release_missing(topic_set *set);
/* Takes a valid `watermark_topic`. */
const pubsub_topic *topic_set_add_watermarks(topic_set *set, const char *option);
void topic_set_free(topic_set *set);

/* "field=name", URL-encoded, by which Google routes a request. Owns: the caller. */
char *topic_routing(const char *field, const char *name);
