/* Gives each event the topic that its route names, or the reason why it can have none. A route is
 * text that anyone may have stored, so it is never rewritten, never decides a name alone, reaches
 * no topic of spanline's or of Kafka's own, and adds a topic only within max_routes. No I/O.
 * Thread: one user. */
#pragma once

#include "rules/names.h"
#include "topic_list.h"

/* A zeroed one is empty. */
typedef struct event_topics {
    /* The topics of recent events, by their names before topic_routes. */
    sl_map known;
    sl_string_list known_keys;
    sl_buffer name;

    /* The brokers' topics, and those that are about to be created, by their compared names. */
    sl_map existing;
    sl_string_list existing_texts;
    size_t used_count; /* Of those, how many are in the sink's list. */
    int64_t stale_ms;  /* When the brokers should be asked again, by sl_clock_ms. */
} event_topics;

void event_topics_free(event_topics *topics);

/* The topic of an event whose like has been admitted lately, or NULL. Owns: the list. */
const char *event_topics_find(event_topics *topics, const kafka_context *context,
                              const sl_record *event);

/* The steps for any other event. A failure says why it is refused, and leaves everything usable. */

/* Judges its topic by the name alone. Owns: the caller frees *topic, on failure too. */
SL_MUST_USE sl_status event_topics_name(const kafka_context *context, const sl_record *event,
                                        char **topic, sl_error *err);
/* Takes the names of all topics that the brokers have now. */
void event_topics_set_existing(event_topics *topics, const kafka_config *config, topic_list *list,
                               const sl_string_list *names, int64_t now_ms);
bool event_topics_exists(const event_topics *topics, const char *name);
/* Puts the event's topic in the list, which owns the name that it gives. */
SL_MUST_USE sl_status event_topics_admit(event_topics *topics, const kafka_context *context,
                                         topic_list *list, const sl_record *event, const char *name,
                                         const char **topic, sl_error *err);
