/* Tells the host why the sink makes no progress. The sink's own thread may be idle, or inside a
 * call of librdkafka's that cannot be interrupted, so this has a thread of its own. It sends a
 * request only after a connection has failed, or while the sink is held up. Thread: the producer's
 * user. Every function accepts a NULL watch. */
#pragma once

#include "client.h"

typedef struct kafka_watch kafka_watch;

/* Owns: the caller stops it before it frees the client. */
kafka_watch *watch_start(kafka_client *client);
void watch_stop(kafka_watch *watch);

/* A topic that exists, and whose handle stays open. The name is borrowed until the stop. */
void watch_add_topic(kafka_watch *watch, const char *name);
/* What to report while the watch finds no trouble itself, or NULL. It is copied. */
void watch_set_other_cause(kafka_watch *watch, const char *cause);
/* At the start and at the end of each call from the host. */
void watch_set_busy(kafka_watch *watch, bool is_busy);
/* Asks the brokers at once about the sink's topics. NULL if they find no fault, or do not answer
 * within a second. Owns: the caller. */
char *watch_find_topic_fault(kafka_watch *watch);
/* NULL if all is well with it. Owns: the caller. */
char *watch_fault_of_topic(const rd_kafka_metadata_topic_t *topic);
/* The brokers have stored something. */
void watch_note_progress(kafka_watch *watch);
