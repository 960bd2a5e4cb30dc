/* The topics that a sink has written to, in any task and any run. A sink keeps this list if its
 * events name their topics, which must be bounded, or if it tells watermarks, which must cover them
 * all. Each topic has a key in the checkpoint topic:
 *
 *     <worker>/<connector>/<sink>/topic/<name>
 *
 * A writer sends it ahead of its first record to that topic, so it is committed no later than that
 * record. Readers take aborted ones too, since the topic was created all the same. The key of a
 * topic that has stayed absent for the sink's timeout is deleted.
 *
 * Thread: one user. */
#pragma once

#include "producer.h"

typedef enum topic_standing {
    TOPIC_EXPECTED, /* It has no key, and need not exist. */
    TOPIC_LISTED,
    TOPIC_GONE, /* Its key was deleted. */
} topic_standing;

typedef struct listed_topic {
    char *name;
    topic_standing standing;
    bool is_used;            /* By this writer, since it was opened. */
    int64_t absent_since_ms; /* By sl_clock_ms. 0 unless the brokers last said that it is. */
} listed_topic;

/* A zeroed one is empty. */
typedef struct topic_list {
    SL_VECTOR(listed_topic *) all, unsent;
    sl_map by_name;
    int64_t position; /* How far the checkpoint topic has been read. */
} topic_list;

void topic_list_free(topic_list *list);

/* In any standing, or NULL. */
static inline listed_topic *topic_list_find(const topic_list *list, const char *name) {
    return sl_map_get(&list->by_name, sl_text(name));
}
/* The same, but adds an unknown one as expected. */
listed_topic *topic_list_add(topic_list *list, sl_bytes name);

/* Adds what writers have listed since the last call. Needs a ROLE_UNCOMMITTED_READER. */
SL_MUST_USE sl_status topic_list_read(topic_list *list, kafka_client *reader, sl_error *err);
/* Adds a topic that this writer vouches for. Gives a copy of its name, which the list owns. */
const char *topic_list_use(topic_list *list, const char *name);
/* Takes the brokers' word on whether the topic exists. A broker hears of a new topic late, so a
 * listed one is gone only once it has been absent for timeout_ms. */
void topic_list_note(topic_list *list, listed_topic *topic, bool exists, int64_t now_ms,
                     int64_t timeout_ms);
/* Sends or deletes the keys of the topics that have come into use or gone since the last call. */
SL_MUST_USE sl_status topic_list_send(topic_list *list, kafka_producer *producer, sl_error *err);
