/* What a topic is known to take. Brokers limit batches, not records, and librdkafka neither splits
 * a refused batch nor says what was in it. So where batches could pass a topic's limit, the sink
 * sends in rounds: no more than a window of bytes before it waits for the reports. A record larger
 * than the window has a round to itself, and only then does a refusal point at a record.
 *
 * Sizes are before compression. No I/O. Thread: any. */
#pragma once

#include "spanline/sink.h"

typedef struct size_limits {
    size_t record_bytes; /* A larger record is refused without being sent. */
    size_t window_bytes;
    bool needs_rounds; /* False while any batch fits: only records above the window go alone. */
} size_limits;

/* What the client itself allows. */
size_limits size_limits_of_client(size_t max_record_bytes, size_t max_batch_bytes);
/* Within the max.message.bytes that the topic states, if that is not 0. */
size_limits size_limits_within_topic(size_limits limits, size_t max_batch_bytes);
/* The stricter of each. */
size_limits size_limits_combine(size_limits a, size_limits b);

/* Each refusal narrows the limits, so that no record is sent for ever. */
size_limits size_limits_after_refused_record(size_limits limits, size_t record_bytes);
size_limits size_limits_after_refused_batch(size_limits limits);

/* At least the size of a batch that holds only this record. */
static inline size_t size_limits_of_record(size_t payload_bytes) {
    enum { BATCH_HEADER_BYTES = 61, RECORD_OVERHEAD_BYTES = 67 };
    return payload_bytes + BATCH_HEADER_BYTES + RECORD_OVERHEAD_BYTES;
}
