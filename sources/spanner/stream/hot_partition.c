#include "spanner/stream/hot_partition.h"

enum {
    /* A sample's time through the usual window, over a round trip of 250 ms. */
    SLOWEST_SAMPLE_MS = 4000,
    BRISK_SAMPLE_MS = 1000,
    BEHIND_MS = 250,
    /* Where more partitions than this are as busy, their windows add up to a wide one. */
    MOST_HOT_PARTITIONS = 8,
};

bool sl_hot_partition_review(sl_hot_partition *hot, sl_traffic now, int64_t lag_ms,
                             bool is_contested) {
    uint64_t own_bytes = now.own_bytes - hot->reviewed.own_bytes;
    uint64_t all_bytes = now.all_bytes - hot->reviewed.all_bytes;
    int64_t sample_ms = now.at_ms - hot->reviewed.at_ms;
    hot->reviewed = now;

    bool stands_out =
        own_bytes >= SL_HOT_PARTITION_SAMPLE_BYTES && own_bytes * MOST_HOT_PARTITIONS >= all_bytes;
    bool is_held_up = lag_ms >= BEHIND_MS && sample_ms <= SLOWEST_SAMPLE_MS;
    /* A busy partition that has caught up keeps its wide window, unless another partition that is
     * behind is waiting for one. */
    bool stays_hot = !is_contested && now.at_ms < hot->hot_until_ms && sample_ms <= BRISK_SAMPLE_MS;
    if (stands_out && (is_held_up || stays_hot))
        hot->hot_until_ms = now.at_ms + SL_HOT_PARTITION_COOLING_MS;
    return now.at_ms < hot->hot_until_ms;
}
