/* Hands a batch's records to librdkafka one partition after another. librdkafka allocates several
 * blocks for each message, and later walks each partition's messages three times. If those lie side
 * by side in memory, the processor reads ahead, and misses its cache less often.
 *
 * Each partition gets the same messages in the same order as without grouping, and no record
 * overtakes one that is refused. Thread: the producer's user. */
#pragma once

#include "messages.h"

/* Sends each record, or gives it to the host as refused. `routes` is by table_index, and `now_ms`
 * is since the Unix epoch. */
SL_MUST_USE sl_status grouping_send(message_parts *parts, kafka_producer *producer,
                                    const table_route *routes, outgoing *items, size_t count,
                                    int64_t now_ms, sl_error *err);
