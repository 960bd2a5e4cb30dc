/* The watermark topic. Only task 0 of the live sink writes there, to the first partition, so that
 * a sink's records have one order. The host's watermark covers only what the other tasks have
 * committed, and this task's records are stored first. So all that it covers lies before the ends
 * that the sink's topics have then, and those are the record's offsets. While those cannot be
 * found, the watermark is withheld, and the other records go on.
 * Thread: the producer's user. */
#pragma once

#include "base/json/watermark.h"
#include "rules/table_topics.h"
#include "topic_ends.h"

/* A zeroed one tells nothing. */
typedef struct watermark_writer {
    kafka_producer *producer;
    topic_list *list; /* Borrowed. */
    const sl_setup *setup;
    kafka_topic *topic;
    kafka_client *reader;
    topic_ends ends;
    sl_watermark_schedule schedule;
    int64_t due_micros; /* What this flush has yet to tell, or 0. */
} watermark_writer;

void watermark_topic_free(watermark_writer *writer);

/* Finds or creates the topic, if this writer is to tell watermarks. The checkpoint topic must be
 * open. The offsets cover the list's topics, and those of the tables that `names` has now. */
SL_MUST_USE sl_status watermark_topic_open(watermark_writer *writer, kafka_producer *producer,
                                           const sl_setup *setup, topic_list *list,
                                           const table_topics *names, sl_error *err);
/* Call it first in each flush. */
void watermark_topic_plan(watermark_writer *writer, const sl_commit *commit, sl_delivery delivery);
/* If a record is due, waits until the others are stored, and adds its value to the empty buffer,
 * unless it must be withheld. */
SL_MUST_USE sl_status watermark_topic_prepare(watermark_writer *writer, sl_buffer *value,
                                              sl_error *err);
/* Sends that record, in the open transaction if there is one. */
SL_MUST_USE sl_status watermark_topic_send(watermark_writer *writer, sl_bytes value, sl_error *err);

/* Creates nothing. */
SL_MUST_USE sl_status watermark_topic_check(kafka_client *client, sl_error *err);
