/* When a partition is over, and what a server must not send. test_histories.c has the rest. */
#include "spanner/stream/partition_state.h"
#include "support.h"

#define AUTO_PARTITION SL_AUTO(sl_partition_state_free) sl_partition_state

enum { NOW = 100 };

static sl_error err;

static sl_partition_state query_from(const char *token, sl_time time) {
    sl_partition_state partition = sl_partition_state_make(token, &(sl_position){.time = time}, 0);
    sl_partition_state_begin_query(&partition, SL_TIME_MAX);
    assert_int_equal(partition.query_start, time);
    return partition;
}

static sl_status give_record(sl_partition_state *partition, sl_time time) {
    bool is_new;
    sl_change_record record = {.commit_time = time, .identity = {1, 1}};
    return sl_partition_state_record(partition, &record, &is_new, &err);
}

static sl_status give_child(sl_partition_state *partition, sl_time start) {
    SL_AUTO(sl_children_free) sl_children children = {0};
    sl_string_list_add(&sl_children_add(&children, SL_LITERAL("c"))->parents, SL_LITERAL("p"));
    return sl_partition_state_children(partition, start, &children, &err);
}

TEST(status_ok_without_children_does_not_end_an_open_query_or_the_initial_one) {
    AUTO_PARTITION open = query_from("p", 10);
    AUTO_PARTITION root = query_from(SL_ROOT_TOKEN, 10);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(sl_partition_state_query_ended(&open, NOW), SL_OUTCOME_CUT_OFF);
        assert_int_equal(sl_partition_state_query_ended(&root, NOW), SL_OUTCOME_CUT_OFF);
    }
}

static sl_partition_state confirming_an_end_at(sl_time end) {
    sl_partition_state partition = query_from("p", 10);
    sl_partition_state_begin_query(&partition, end);
    assert_int_equal(partition.query_end, end);
    assert_int_equal(sl_partition_state_query_ended(&partition, NOW), SL_OUTCOME_CONFIRM);
    sl_partition_state_begin_query(&partition, end);
    assert_int_equal(partition.query_end, SL_TIME_MAX);
    return partition;
}

TEST(a_bounded_read_is_drained_only_by_something_later_than_its_end) {
    AUTO_PARTITION quiet = confirming_an_end_at(20);
    assert_true(sl_partition_state_heartbeat(&quiet, 20));
    assert_int_equal(sl_partition_state_query_ended(&quiet, NOW), SL_OUTCOME_CUT_OFF);
    assert_false(sl_partition_state_heartbeat(&quiet, 21));
    assert_int_equal(sl_partition_state_query_ended(&quiet, NOW), SL_OUTCOME_DRAINED);

    AUTO_PARTITION busy = confirming_an_end_at(20);
    expect_ok(give_record(&busy, 21), &err);
    assert_true(busy.phase == SL_STREAM_DRAINED && busy.position.time == 10);

    AUTO_PARTITION split = confirming_an_end_at(20);
    expect_ok(give_child(&split, 21), &err);
    assert_true(split.phase == SL_STREAM_DRAINED && split.children.count == 0);
}

TEST(the_first_partitions_begin_at_the_start_and_wait_for_no_parent) {
    AUTO_PARTITION root = query_from(SL_ROOT_TOKEN, 10);
    assert_false(sl_partition_state_heartbeat(&root, 11));
    expect_ok(give_child(&root, 3), &err);
    assert_int_equal(root.end, 10);
    assert_int_equal(root.children.items[0].parents.count, 0);
}

TEST(a_partition_ends_once_two_queries_agree_on_its_children) {
    const struct {
        int children;
        sl_query_outcome outcome;
    } queries[] = {{1, SL_OUTCOME_CONFIRM}, {2, SL_OUTCOME_CONFIRM}, {1, SL_OUTCOME_CUT_OFF},
                   {0, SL_OUTCOME_CUT_OFF}, {0, SL_OUTCOME_CUT_OFF}, {2, SL_OUTCOME_ENDED}};
    AUTO_PARTITION partition = query_from("p", 10);
    for (size_t i = 0; i < SL_COUNT(queries); i++) {
        sl_partition_state_begin_query(&partition, 30);
        for (int child = 0; child < queries[i].children; child++)
            expect_ok(give_child(&partition, 20), &err);
        assert_int_equal(sl_partition_state_query_ended(&partition, NOW), queries[i].outcome);
    }
}

TEST(records_and_children_out_of_order_are_refused) {
    AUTO_PARTITION partition = query_from("p", 10);
    assert_true(sl_partition_state_heartbeat(&partition, 15));
    expect_fatal(give_record(&partition, 14), &err, "came after the partition had reached");
    expect_fatal(give_child(&partition, 14), &err, "but the partition had reached");
    expect_ok(give_child(&partition, 20), &err);
    expect_fatal(give_child(&partition, 21), &err, "children start both");
    expect_fatal(give_record(&partition, 16), &err, "where only children may");
}

static sl_partition_state window_from(sl_time time) {
    sl_partition_state partition = sl_partition_state_make("p", &(sl_position){.time = time}, 30);
    sl_partition_state_begin_query(&partition, SL_TIME_MAX);
    return partition;
}

static void expect_next_query(sl_partition_state *partition, sl_query_outcome outcome,
                              sl_time start, sl_time end) {
    assert_int_equal(sl_partition_state_query_ended(partition, NOW), outcome);
    sl_partition_state_begin_query(partition, SL_TIME_MAX);
    assert_int_equal(partition->query_start, start);
    assert_int_equal(partition->query_end, end);
}

TEST(a_window_without_records_is_not_passed_but_asked_for_again_up_to_the_future) {
    AUTO_PARTITION partition = window_from(10);
    expect_ok(give_record(&partition, 35), &err);
    expect_next_query(&partition, SL_OUTCOME_SLID, 35, 65);
    expect_next_query(&partition, SL_OUTCOME_CONFIRM, 35, 80);
    expect_next_query(&partition, SL_OUTCOME_CONFIRM, 35, NOW + 30);
    for (int i = 0; i < 3; i++)
        expect_next_query(&partition, SL_OUTCOME_CUT_OFF, 35, NOW + 30);
    assert_true(sl_partition_state_heartbeat(&partition, NOW + 25));
    expect_next_query(&partition, SL_OUTCOME_SLID, NOW + 25, NOW + 55);
}

TEST(an_event_record_moves_the_position_and_nothing_may_follow_an_end_record) {
    AUTO_PARTITION partition = window_from(10);
    bool counts;
    expect_ok(sl_partition_state_event_record(&partition, 15, &counts, &err), &err);
    assert_int_equal(partition.position.time, 15);
    expect_fatal(sl_partition_state_event_record(&partition, 14, &counts, &err), &err,
                 "had reached");
    expect_fatal(sl_partition_state_end_record(&partition, 14, &err), &err, "had reached");
    expect_ok(sl_partition_state_end_record(&partition, 20, &err), &err);
    expect_fatal(give_record(&partition, 20), &err, "after the partition's end record");
    assert_int_equal(sl_partition_state_query_ended(&partition, NOW), SL_OUTCOME_ENDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(status_ok_without_children_does_not_end_an_open_query_or_the_initial_one),
        cmocka_unit_test(a_bounded_read_is_drained_only_by_something_later_than_its_end),
        cmocka_unit_test(the_first_partitions_begin_at_the_start_and_wait_for_no_parent),
        cmocka_unit_test(a_partition_ends_once_two_queries_agree_on_its_children),
        cmocka_unit_test(records_and_children_out_of_order_are_refused),
        cmocka_unit_test(
            a_window_without_records_is_not_passed_but_asked_for_again_up_to_the_future),
        cmocka_unit_test(an_event_record_moves_the_position_and_nothing_may_follow_an_end_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
