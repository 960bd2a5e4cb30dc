/* Sends records whose topics are open and whose schemas are known, as Kafka messages: framing,
 * headers, tombstones and stamps. Thread: the producer's user. */
#pragma once

#include "schema_framing.h"

/* A stamp has this header alone, with this prefix before its id, as Debezium's have. */
#define STAMP_HEADER "spannerDataChangeRecordUid"
#define STAMP_PREFIX "watermark-"

typedef struct table_route {
    kafka_topic *topic; /* NULL until the table's first record, and where events name theirs. */
    frame_set keys, values;
} table_route;

/* Room for the parts of one message. A zeroed one is ready. */
typedef struct message_parts {
    sl_buffer key, id, numbers;
    SL_VECTOR(kafka_header) headers;
} message_parts;

void message_parts_free(message_parts *parts);

/* A record on its way. */
typedef struct outgoing {
    sl_record record;
    kafka_topic *topic;
    char *refusal;         /* Why an event has no topic. Owns: whoever has set it. */
    int32_t partition;     /* Or RD_KAFKA_PARTITION_UA, to go by the key. */
    struct outgoing *next; /* In its group. */
} outgoing;

/* The key of the record's message, which is valid until the parts are used again. Its data is NULL
 * if there is none, or if the record would be refused or go alone. */
sl_bytes messages_ordinary_key(message_parts *parts, const kafka_producer *producer,
                               const table_route *route, const outgoing *item);
/* Sends the record, or gives it to the host as refused. `now_ms` is since the Unix epoch. */
SL_MUST_USE sl_status messages_send(message_parts *parts, kafka_producer *producer,
                                    const table_route *route, const outgoing *item, int64_t now_ms,
                                    sl_error *err);
