/* Whether a partition is held back by flow control, which lets a usual connection carry 64 KiB for
 * each round trip. No I/O and no clock. Thread: one user at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SL_HOT_PARTITION_COOLING_MS = 30000 };

/* What has been received up to some moment. */
typedef struct sl_traffic {
    int64_t at_ms;
    uint64_t own_bytes, connection_bytes; /* By the partition, and by all on its connection. */
    int64_t paused_ms; /* For how long the sinks have held it back on a usual window. */
} sl_traffic;

/* What else is known of the partition at that moment. */
typedef struct sl_partition_link {
    int64_t round_trip_ms;
    size_t queries; /* On its connection. */
    int64_t lag_ms; /* How far its position is behind the database. */
} sl_partition_link;

typedef enum sl_heat {
    SL_HEAT_COLD, /* The usual window will do. */
    SL_HEAT_WARM, /* It has caught up, but may fall behind again if it loses a wide window. */
    SL_HEAT_HOT,  /* It is behind, and lately needed all that its connection could carry. */
} sl_heat;

/* Start with a zeroed one, and begin a sample at each query's first message. */
typedef struct sl_hot_partition {
    sl_traffic sample_start;
    int64_t sample_ends_ms;
    int64_t due_ms; /* When to review it next. */
    int64_t busy_until_ms;
} sl_hot_partition;

void sl_hot_partition_begin_sample(sl_hot_partition *hot, sl_traffic now, int64_t round_trip_ms);
/* Judges a sample that is over, and begins the next. */
sl_heat sl_hot_partition_review(sl_hot_partition *hot, sl_traffic now, sl_partition_link link);
