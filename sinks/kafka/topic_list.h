/* The topics that a sink has written to, in any task and any run. A sink keeps this list if its
 * events name their topics, which must be bounded, or if it tells watermarks, which must cover them
 * all. Each topic has a key in the checkpoint topic:
 *
 *     <worker>/<connector>/<sink>/topic/<name>
 *
 * A writer sends it ahead of its first record to that topic, so it is committed no later than that
 * record. Readers take aborted ones too, since the topic was created all the same.
 *
 * Thread: one user. */
#pragma once

#include "producer.h"

typedef struct listed_topic {
    char *name;
    bool is_used; /* By this writer, since it was opened. */
} listed_topic;

/* A zeroed one is empty. */
typedef struct topic_list {
    SL_VECTOR(listed_topic *) all;
    sl_map by_name;
    SL_VECTOR(const char *) unsent;
    int64_t position; /* How far the checkpoint topic has been read. */
} topic_list;

void topic_list_free(topic_list *list);

static inline bool topic_list_has(const topic_list *list, const char *name) {
    return sl_map_get(&list->by_name, sl_text(name)) != NULL;
}

/* Adds what writers have listed since the last call. Needs a ROLE_UNCOMMITTED_READER. */
SL_MUST_USE sl_status topic_list_read(topic_list *list, kafka_client *reader, sl_error *err);
/* Adds a topic that this writer vouches for. Gives a copy of its name, which the list owns. */
const char *topic_list_use(topic_list *list, const char *name);
/* Sends the keys of the topics that have come into use since the last call. */
SL_MUST_USE sl_status topic_list_send(topic_list *list, kafka_producer *producer, sl_error *err);
