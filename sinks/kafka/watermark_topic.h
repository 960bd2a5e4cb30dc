/* The watermark topic. Only task 0 of the live sink writes there, to the first partition, so that
 * a sink's records have one order. The host's watermark covers only what the other tasks have
 * committed, and this task's records are stored first. So all that it covers lies before the ends
 * that the sink's topics have then, and those are the record's offsets.
 * Thread: the producer's user. */
#pragma once

#include "rules/table_topics.h"
#include "rules/watermark_rules.h"
#include "topic_ends.h"
#include "topic_list.h"

/* A zeroed one tells nothing. */
typedef struct watermark_writer {
    kafka_producer *producer;
    topic_list *list; /* Borrowed. */
    bool has_peers;
    kafka_topic *topic;
    kafka_client *reader;
    topic_ends ends;
    char *key;
    watermark_state state;

    /* For at least once. */
    int64_t position;                     /* How far the topic has been read. */
    int64_t saved_micros, flushed_micros; /* The watermarks of the last two flushes. */
    bool has_flushed;
} watermark_writer;

void watermark_topic_free(watermark_writer *writer);

/* Finds or creates the topic, if this writer is to tell watermarks. The checkpoint topic must be
 * open. The offsets cover the list's topics, and those of the tables that `names` has now. */
SL_MUST_USE sl_status watermark_topic_open(watermark_writer *writer, kafka_producer *producer,
                                           const sl_setup *setup, topic_list *list,
                                           const table_topics *names, sl_error *err);
/* Call once in each flush. If a record is due, waits until the others are stored, and gives it.
 * Otherwise it leaves *value NULL. Owns: the caller frees *value. */
SL_MUST_USE sl_status watermark_topic_prepare(watermark_writer *writer, const sl_commit *commit,
                                              char **value, sl_error *err);
/* Sends that record, in the open transaction if there is one. */
SL_MUST_USE sl_status watermark_topic_send(watermark_writer *writer, const char *value,
                                           sl_error *err);

/* Creates nothing. */
SL_MUST_USE sl_status watermark_topic_check(kafka_client *client, sl_error *err);
