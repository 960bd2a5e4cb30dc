#include "spanner/stream/hot_partition.h"

enum {
    /* A sample's time through the usual window, over a round trip of 250 ms. */
    SLOWEST_SAMPLE_MS = 4000,
    BRISK_SAMPLE_MS = 1000,
    BEHIND_MS = 250,
    /* Where more partitions than this are as busy, their windows add up to a wide one. */
    MOST_HOT_PARTITIONS = 8,
};

bool sl_hot_partition_review(sl_hot_partition *heat, sl_traffic now, int64_t lag_ms,
                             bool is_contested) {
    uint64_t own_bytes = now.own_bytes - heat->reviewed.own_bytes;
    uint64_t all_bytes = now.all_bytes - heat->reviewed.all_bytes;
    int64_t sample_ms = now.at_ms - heat->reviewed.at_ms;
    heat->reviewed = now;

    bool stands_out =
        own_bytes >= SL_HOT_PARTITION_SAMPLE_BYTES && own_bytes * MOST_HOT_PARTITIONS >= all_bytes;
    bool is_held_up = lag_ms >= BEHIND_MS && sample_ms <= SLOWEST_SAMPLE_MS;
    /* One that has caught up may only fall behind again, but another's need is certain. */
    bool stays_hot =
        !is_contested && now.at_ms < heat->hot_until_ms && sample_ms <= BRISK_SAMPLE_MS;
    if (stands_out && (is_held_up || stays_hot))
        heat->hot_until_ms = now.at_ms + SL_HOT_PARTITION_COOLING_MS;
    return now.at_ms < heat->hot_until_ms;
}
