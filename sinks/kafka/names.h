/* The names that the sink gives things in Kafka. No I/O.
 * Owns: the caller frees every text that it is given, on failure too. Thread: any. */
#pragma once

#include "config.h"

enum { TOPIC_MAX_BYTES = 249 };

bool names_is_topic(const char *text);
/* A topic's name in which {table} and {connector} may stand. */
bool names_is_template(const char *text);

/* Fills in a valid template. Each character that Kafka forbids becomes an underscore, and a name
 * that is too long ends in a hash of the whole. */
char *names_topic(const char *template, const char *connector, sl_bytes table);
/* The topic of a table's records: that name, after topic_routes. */
SL_MUST_USE sl_status names_route(const kafka_context *context, sl_bytes table, char **topic,
                                  sl_error *err);

/* Whether that topic is what it is only because characters of the table's name were replaced. It
 * is not if `topic` or a route leaves that part of the name out. */
bool names_depend_on_replacement(const kafka_context *context, sl_bytes table, const char *topic);

/* The name as Kafka compares it: a cluster cannot have both a.b and a_b. */
char *names_compared(const char *topic);
bool names_collide(const char *topic, const char *other);
/* Whether it collides with one that the workers of `group` keep their state in. NULL has none. */
bool names_is_cluster_topic(const char *group, const char *topic);

/* worker/connector/sink/task, with each part escaped, so that no two writers share one. */
char *names_writer(const sl_setup *setup);

typedef enum message_part { PART_KEY, PART_VALUE } message_part;

char *names_subject(int32_t strategy, const char *topic, message_part part, sl_bytes record_name);

/* Percent-encodes all but letters, digits, dots, dashes and underscores. */
void names_add_escaped(sl_buffer *out, const char *text);
