/* When a loop delays its poll, and when a partition gets a wide window. */
#include "rpc/grpc/channel.h"
#include "rpc/grpc/poll_delay.h"
#include "spanner/flow/hot_partition.h"
#include "support.h"

enum { NOW = 1000000, LATER = 2 * NOW, FAR_BEHIND_MS = 60000 };

TEST(a_loop_sleeps_once_after_a_message_and_never_past_its_deadline) {
    sl_poll_delay delay = {0};
    sl_inflow inflow = {.heavy_bytes = 100};
    assert_true(sl_poll_delay_ms(&delay, NOW, LATER) <= 0);
    sl_poll_delay_count(&delay, &inflow, 10, NOW);
    assert_int_equal(sl_poll_delay_ms(&delay, NOW + 1, LATER), SL_POLL_DELAY_MS - 1);
    assert_int_equal(sl_poll_delay_ms(&delay, NOW, NOW + 2), 2);
    assert_true(sl_poll_delay_ms(&delay, NOW + SL_POLL_DELAY_MS, LATER) <= 0);
    delay.urgent_calls = 1;
    assert_true(sl_poll_delay_ms(&delay, NOW, LATER) <= 0);
}

TEST(delays_stop_while_one_connection_comes_near_its_window) {
    sl_poll_delay delay = {0};
    sl_inflow one = {.heavy_bytes = 100}, other = one;
    sl_poll_delay_count(&delay, &one, 60, NOW);
    sl_poll_delay_count(&delay, &other, 60, NOW);
    int64_t now = NOW + SL_POLL_DELAY_MS;
    sl_poll_delay_count(&delay, &one, 60, now);
    assert_true(sl_poll_delay_ms(&delay, now, LATER) > 0);

    sl_poll_delay_count(&delay, &one, 40, now);
    assert_true(sl_poll_delay_ms(&delay, now, LATER) <= 0);
    now += SL_POLL_DELAY_SUSPENSION_MS;
    sl_poll_delay_count(&delay, &one, 10, now);
    assert_true(sl_poll_delay_ms(&delay, now, LATER) > 0);
}

/* After a sample in which the partition, and its whole connection, received so many eighths of a
 * window in each round trip. */
static sl_heat heat_after(sl_hot_partition *hot, uint64_t own, uint64_t all,
                          sl_partition_link link) {
    enum { ROUND_TRIPS = 100, EIGHTHS_BYTES = ROUND_TRIPS * SL_RPC_WINDOW_BYTES / 8 };
    sl_traffic now = hot->sample_start;
    now.at_ms += ROUND_TRIPS * link.round_trip_ms;
    now.own_bytes += own * EIGHTHS_BYTES;
    now.connection_bytes += all * EIGHTHS_BYTES;
    assert_true(now.at_ms >= hot->due_ms);
    return sl_hot_partition_review(hot, now, link);
}

TEST(a_partition_is_hot_if_it_is_behind_and_helps_to_fill_its_connections_window) {
    for (int64_t round_trip_ms = 1; round_trip_ms <= 200; round_trip_ms *= 5) {
        sl_partition_link alone = {round_trip_ms, 1, FAR_BEHIND_MS};
        sl_partition_link shared = {round_trip_ms, 2, FAR_BEHIND_MS};
        assert_int_equal(heat_after(&(sl_hot_partition){0}, 4, 4, alone), SL_HEAT_HOT);
        assert_int_equal(heat_after(&(sl_hot_partition){0}, 3, 3, alone), SL_HEAT_COLD);
        assert_int_equal(heat_after(&(sl_hot_partition){0}, 2, 8, shared), SL_HEAT_HOT);
        assert_int_equal(heat_after(&(sl_hot_partition){0}, 1, 8, shared), SL_HEAT_COLD);
    }
}

TEST(a_partition_that_waits_for_the_sinks_or_shares_a_short_link_is_not_hot) {
    sl_traffic now = {.at_ms = 1000, .own_bytes = 100 << 20, .connection_bytes = 100 << 20};
    sl_partition_link alone = {0, 1, FAR_BEHIND_MS}, shared = {0, 2, FAR_BEHIND_MS};
    assert_int_equal(sl_hot_partition_review(&(sl_hot_partition){0}, now, alone), SL_HEAT_HOT);
    assert_int_equal(sl_hot_partition_review(&(sl_hot_partition){0}, now, shared), SL_HEAT_COLD);
    now.paused_ms = 500;
    assert_int_equal(sl_hot_partition_review(&(sl_hot_partition){0}, now, alone), SL_HEAT_COLD);
}

TEST(a_hot_partition_that_has_caught_up_cools_only_when_it_slows_down) {
    sl_hot_partition hot = {0};
    sl_partition_link link = {.round_trip_ms = 10, .queries = 1};
    while (hot.sample_start.at_ms < 2 * (int64_t)SL_HOT_PARTITION_COOLING_MS)
        assert_int_equal(heat_after(&hot, 20, 20, link), SL_HEAT_WARM);
    int64_t slowed_ms = hot.sample_start.at_ms;
    while (heat_after(&hot, 1, 1, link) == SL_HEAT_WARM)
        continue;
    assert_int_equal(hot.sample_start.at_ms - slowed_ms, SL_HOT_PARTITION_COOLING_MS);
}

TEST(a_sample_spans_several_round_trips) {
    sl_hot_partition hot = {0};
    sl_hot_partition_begin_sample(&hot, (sl_traffic){.at_ms = NOW}, 200);
    assert_true(hot.due_ms >= NOW + 2 * 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_sleeps_once_after_a_message_and_never_past_its_deadline),
        cmocka_unit_test(delays_stop_while_one_connection_comes_near_its_window),
        cmocka_unit_test(
            a_partition_is_hot_if_it_is_behind_and_helps_to_fill_its_connections_window),
        cmocka_unit_test(a_partition_that_waits_for_the_sinks_or_shares_a_short_link_is_not_hot),
        cmocka_unit_test(a_hot_partition_that_has_caught_up_cools_only_when_it_slows_down),
        cmocka_unit_test(a_sample_spans_several_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
