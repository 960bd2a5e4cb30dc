/* Whether a partition needs more than the usual flow-control window, which lets it have 64 KiB for
 * each round trip. No I/O and no clock. Thread: one user at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SL_HOT_PARTITION_SAMPLE_BYTES = 1 << 20, SL_HOT_PARTITION_COOLING_MS = 30000 };

/* What has been received up to some moment. */
typedef struct sl_traffic {
    int64_t at_ms;
    uint64_t own_bytes, all_bytes; /* By the partition, and by all those of its reader. */
} sl_traffic;

/* Start with {.reviewed = the traffic now}. */
typedef struct sl_hot_partition {
    sl_traffic reviewed;
    int64_t hot_until_ms;
} sl_hot_partition;

static inline bool sl_hot_partition_is_due(const sl_hot_partition *hot, sl_traffic now) {
    return now.own_bytes - hot->reviewed.own_bytes >= SL_HOT_PARTITION_SAMPLE_BYTES ||
           now.at_ms - hot->reviewed.at_ms >= SL_HOT_PARTITION_COOLING_MS;
}

/* True if the partition is hot. `lag_ms` is how far its position is behind the database, and
 * `is_contested` that a hot one was lately refused a wide window. */
bool sl_hot_partition_review(sl_hot_partition *hot, sl_traffic now, int64_t lag_ms,
                             bool is_contested);
