#include "spanner/flow/hot_partition.h"

#include "rpc/grpc/channel.h"

enum {
    /* Bytes come in bursts, one for each round trip, and a sample must span several. */
    SAMPLE_ROUND_TRIPS = 3,
    SHORTEST_SAMPLE_MS = 100,
    BEHIND_MS = 250,
    HOT_REVIEW_MS = 20, /* Short, so that a wide window that becomes free is soon taken. */
};

void sl_hot_partition_begin_sample(sl_hot_partition *hot, sl_traffic now, int64_t round_trip_ms) {
    hot->sample_start = now;
    hot->sample_ends_ms =
        now.at_ms + SL_MAX(SAMPLE_ROUND_TRIPS * round_trip_ms, SHORTEST_SAMPLE_MS);
    hot->due_ms = hot->sample_ends_ms;
}

static bool is_busy(sl_traffic start, sl_traffic now, sl_partition_link link) {
    int64_t sample_ms = now.at_ms - start.at_ms;
    uint64_t own_bytes = now.own_bytes - start.own_bytes;
    uint64_t all_bytes = now.connection_bytes - start.connection_bytes;
    /* Even where the server is next door, a lone query waits while its window is renewed. */
    int64_t round_trip_ms = SL_MAX(link.round_trip_ms, link.queries == 1 ? 1 : 0);
    /* A window is renewed when half of it has been used, so a connection that it limits carries
     * between half a window and a whole one in each round trip. */
    bool fills_window =
        all_bytes * (uint64_t)round_trip_ms >= SL_RPC_WINDOW_BYTES / 2 * (uint64_t)sample_ms;
    bool has_its_part = own_bytes >= all_bytes / link.queries / 2;
    bool waits_for_sinks = now.paused_ms - start.paused_ms > sample_ms / 4;
    return fills_window && has_its_part && !waits_for_sinks;
}

sl_heat sl_hot_partition_review(sl_hot_partition *hot, sl_traffic now, sl_partition_link link) {
    if (now.at_ms >= hot->sample_ends_ms) {
        if (is_busy(hot->sample_start, now, link))
            hot->busy_until_ms = now.at_ms + SL_HOT_PARTITION_COOLING_MS;
        sl_hot_partition_begin_sample(hot, now, link.round_trip_ms);
    }
    bool was_busy = now.at_ms < hot->busy_until_ms, is_hot = was_busy && link.lag_ms >= BEHIND_MS;
    hot->due_ms = is_hot ? now.at_ms + HOT_REVIEW_MS : hot->sample_ends_ms;
    return is_hot ? SL_HEAT_HOT : was_busy ? SL_HEAT_WARM : SL_HEAT_COLD;
}
