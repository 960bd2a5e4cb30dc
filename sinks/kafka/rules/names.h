/* The names that the sink gives things in Kafka. No I/O.
 * Owns: the caller frees every text that it is given, on failure too. Thread: any. */
#pragma once

#include "config.h"

enum { TOPIC_MAX_BYTES = 249 };

bool names_is_topic(const char *text);
/* A topic's name in which {table}, {connector} and {route} may stand. */
bool names_is_template(const char *text);

/* Fills in a valid template without {route}. Each character that Kafka forbids becomes an
 * underscore, and a name that is too long ends in a hash of the whole. */
char *names_topic(const char *template, const char *connector, sl_bytes table);
/* The topic of a table's records: that name, after topic_routes. */
SL_MUST_USE sl_status names_route(const kafka_context *context, sl_bytes table, char **topic,
                                  sl_error *err);

/* Adds to `name` the sink's `topic` as filled in for an event. The route is taken as it is, so the
 * result may be no topic's name. */
void names_add_for_event(sl_buffer *name, const kafka_context *context, sl_bytes table,
                         sl_bytes route);
/* Whether it is not empty, and has only what a topic's name may have. */
bool names_is_route(sl_bytes route);
/* Replaces *topic with what topic_routes make of it, which may be no topic's name. Points
 * *last_rule to the last that applied, if any did. */
SL_MUST_USE sl_status names_rewrite(const kafka_config *config, char **topic,
                                    const char **last_rule, sl_error *err);

/* Whether that topic is what it is only because characters of the table's name were replaced. It
 * is not if `topic` or a route leaves that part of the name out. */
bool names_depend_on_replacement(const kafka_context *context, sl_bytes table, const char *topic);

/* The name as Kafka compares it: a cluster cannot have both a.b and a_b. */
char *names_compared(const char *topic);
bool names_collide(const char *topic, const char *other);
/* Whether it collides with one that the workers of `group` keep their state in. NULL has none. */
bool names_is_cluster_topic(const char *group, const char *topic);
/* Which of the topics that spanline keeps for itself it collides with, as "the checkpoint", or
 * NULL. Owns: static. */
const char *names_owner(const kafka_context *context, const char *topic);
/* Whether some table or route would make a valid template collide with the topic. False for one
 * that is all {table} and {route}, which would leave no name free. */
bool names_may_be_data_topic(const char *template, const char *connector, const char *topic);
/* Whether Kafka takes it for a name that starts with _, as its own topics and its tools' do. */
bool names_is_internal(const char *topic);

/* worker/connector/sink/task, with each part escaped, so that no two writers share one. */
char *names_writer(const sl_setup *setup);
/* Adds what the names of all of a sink's writers start with. */
void names_add_sink(sl_buffer *out, const char *worker, const char *connector, const char *sink);

typedef enum message_part { PART_KEY, PART_VALUE } message_part;

char *names_subject(int32_t strategy, const char *topic, message_part part, sl_bytes record_name);

/* Percent-encodes all but letters, digits, dots, dashes and underscores. */
void names_add_escaped(sl_buffer *out, const char *text);
