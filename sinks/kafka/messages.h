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

/* Sends each record, or gives it to the host as refused. `routes` is by table_index, and `now_ms`
 * is since the Unix epoch.
 *
 * The records go one partition after another. librdkafka allocates several blocks for each message,
 * and later walks each partition's messages three times. If those lie side by side in memory, the
 * processor misses its cache less often. Each partition's order is kept, and no record overtakes
 * one that is refused. */
SL_MUST_USE sl_status messages_send(message_parts *parts, kafka_producer *producer,
                                    const table_route *routes, outgoing *items, size_t count,
                                    int64_t now_ms, sl_error *err);
