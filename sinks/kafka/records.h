/* Finds the topics and the schemas of the host's records, and has them sent.
 * Thread: the producer's user. */
#pragma once

#include "batch_framing.h"
#include "event_topics.h"
#include "rules/table_topics.h"

/* Zeroed but for the producer, it is ready. */
typedef struct record_writer {
    kafka_producer *producer;
    SL_VECTOR(table_route) routes; /* By table_index. */
    table_topics names;
    event_topics events;
    topic_list list;
    batch_framer framer;
    SL_VECTOR(outgoing) batch; /* The records that were last prepared. */
    int64_t now_ms;            /* When they were, since the Unix epoch. */
    message_parts parts;
} record_writer;

void records_free(record_writer *writer);

/* Names the topics of the tables that are known ahead, so that a clash between two stops the sink
 * whichever has the first record. No I/O, and needs no producer yet. */
SL_MUST_USE sl_status records_expect(record_writer *writer, const kafka_context *context,
                                     sl_strings tables, sl_error *err);

/* Takes a batch, and does all that needs an answer before its records can go: it opens their topics
 * and makes their schemas known. It sends no record. */
SL_MUST_USE sl_status records_prepare(record_writer *writer, const sl_batch *batch, sl_error *err);
/* Sends each record of that batch, or gives it to the host as refused. Call it in the same write.
 */
SL_MUST_USE sl_status records_send(record_writer *writer, sl_error *err);

/* Tries the topics that these tables' records would go to. Creates nothing. */
SL_MUST_USE sl_status records_check(record_writer *writer, kafka_client *client, sl_strings tables,
                                    sl_error *err);
