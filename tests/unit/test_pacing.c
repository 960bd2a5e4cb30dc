/* When a loop delays its poll, and when a partition gets a wide window. */
#include "rpc/grpc/poll_delay.h"
#include "spanner/stream/hot_partition.h"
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

/* After one more sample, during which `partitions` have each received as much. */
static sl_traffic next_sample(const sl_hot_partition *hot, int64_t ms, uint64_t partitions) {
    sl_traffic now = hot->reviewed;
    now.at_ms += ms;
    now.own_bytes += SL_HOT_PARTITION_SAMPLE_BYTES;
    now.all_bytes += partitions * SL_HOT_PARTITION_SAMPLE_BYTES;
    assert_true(sl_hot_partition_is_due(hot, now));
    return now;
}

static bool is_hot_after(sl_hot_partition *hot, int64_t ms, uint64_t partitions, int64_t lag_ms) {
    return sl_hot_partition_review(hot, next_sample(hot, ms, partitions), lag_ms, false);
}

TEST(a_partition_is_hot_if_it_is_behind_and_busy_and_stands_out) {
    assert_true(is_hot_after(&(sl_hot_partition){0}, 200, 1, FAR_BEHIND_MS));
    assert_true(is_hot_after(&(sl_hot_partition){0}, 200, 8, FAR_BEHIND_MS));
    assert_false(is_hot_after(&(sl_hot_partition){0}, 200, 9, FAR_BEHIND_MS));
    assert_false(is_hot_after(&(sl_hot_partition){0}, 200, 1, 10));
    assert_false(is_hot_after(&(sl_hot_partition){0}, 10000, 1, FAR_BEHIND_MS));
}

TEST(a_hot_partition_that_has_caught_up_cools_only_when_it_slows_down) {
    sl_hot_partition hot = {0};
    assert_true(is_hot_after(&hot, 200, 1, FAR_BEHIND_MS));
    while (hot.reviewed.at_ms < 2 * SL_HOT_PARTITION_COOLING_MS)
        assert_true(is_hot_after(&hot, 500, 1, 0));

    sl_traffic quiet = hot.reviewed;
    quiet.at_ms += SL_HOT_PARTITION_COOLING_MS - 1;
    assert_false(sl_hot_partition_is_due(&hot, quiet));
    quiet.at_ms++;
    assert_true(sl_hot_partition_is_due(&hot, quiet));
    assert_false(sl_hot_partition_review(&hot, quiet, 0, false));
}

TEST(a_contested_window_is_kept_only_by_a_partition_that_is_still_behind) {
    sl_hot_partition behind = {0};
    assert_true(is_hot_after(&behind, 200, 1, FAR_BEHIND_MS));
    sl_hot_partition caught_up = behind;
    bool is_hot = true;
    while (behind.reviewed.at_ms < 2 * SL_HOT_PARTITION_COOLING_MS) {
        assert_true(
            sl_hot_partition_review(&behind, next_sample(&behind, 500, 1), FAR_BEHIND_MS, true));
        is_hot = sl_hot_partition_review(&caught_up, next_sample(&caught_up, 500, 1), 0, true);
    }
    assert_false(is_hot);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_sleeps_once_after_a_message_and_never_past_its_deadline),
        cmocka_unit_test(delays_stop_while_one_connection_comes_near_its_window),
        cmocka_unit_test(a_partition_is_hot_if_it_is_behind_and_busy_and_stands_out),
        cmocka_unit_test(a_hot_partition_that_has_caught_up_cools_only_when_it_slows_down),
        cmocka_unit_test(a_contested_window_is_kept_only_by_a_partition_that_is_still_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
