/* Turns the host's records into Kafka messages: topic, framing, headers and tombstones.
 * Thread: the producer's user. */
#pragma once

#include "schema_framing.h"
#include "table_topics.h"

typedef struct table_route {
    kafka_topic *topic; /* NULL until the table's first record. */
    frame_set keys, values;
} table_route;

/* Zeroed but for the producer, it is ready. */
typedef struct record_writer {
    kafka_producer *producer;
    SL_VECTOR(table_route) routes; /* By table_index. */
    table_topics names;
    schema_publisher schemas;
    sl_buffer key, value; /* Room for joining their parts. */
} record_writer;

void records_free(record_writer *writer);

/* Names the topics of the tables that are known ahead, so that a clash between two stops the sink
 * whichever has the first record. No I/O, and needs no producer yet. */
SL_MUST_USE sl_status records_expect(record_writer *writer, const kafka_context *context,
                                     sl_strings tables, sl_error *err);

/* Sends the record, or gives it to the host as refused. `now_ms` is since the Unix epoch. */
SL_MUST_USE sl_status records_write(record_writer *writer, const sl_record *record, int64_t now_ms,
                                    sl_error *err);

/* Tries the topics that these tables' records would go to. Creates nothing. */
SL_MUST_USE sl_status records_check(record_writer *writer, kafka_client *client, sl_strings tables,
                                    sl_error *err);
