/* The memory budget, and the queue that charges it. */
#include "base/os/clock.h"
#include "engine/queue/queue.h"
#include "support.h"

TEST(half_received_rows_count_against_the_budget_until_they_are_let_go) {
    sl_budget budget = {.limit = 100};
    sl_account holder = {0}, other = {0};
    sl_budget_hold(&budget, &holder, 99);
    assert_true(sl_budget_admits(&budget, &other));
    sl_budget_hold(&budget, &holder, 100);
    assert_false(sl_budget_admits(&budget, &other));
    sl_budget_hold(&budget, &holder, 10);
    assert_int_equal(budget.held, 10);
}

TEST(with_the_lanes_empty_one_half_received_row_at_a_time_may_overdraw) {
    sl_budget budget = {.limit = 100, .queued = 1};
    sl_account first = {0}, second = {0};
    sl_budget_hold(&budget, &first, 100);
    sl_budget_hold(&budget, &second, 100);
    assert_false(sl_budget_admits(&budget, &first));

    budget.queued = 0;
    assert_true(sl_budget_admits(&budget, &first));
    assert_false(sl_budget_admits(&budget, &second));
    sl_budget_end_overdraft(&budget, &second);
    assert_false(sl_budget_admits(&budget, &second));
    assert_true(sl_budget_admits(&budget, &first));

    sl_budget_end_overdraft(&budget, &first);
    assert_true(sl_budget_admits(&budget, &second));
    sl_budget_hold(&budget, &second, 0);
    assert_true(sl_budget_admits(&budget, &first));
}

static sl_parcel *push_bytes(sl_queue *queue, size_t size) {
    sl_parcel *parcel = sl_queue_new_parcel(queue);
    assert_int_equal(parcel->bytes.size, 0);
    sl_buffer_reserve(&parcel->bytes, size);
    parcel->bytes.size = size;
    sl_queue_push(queue, parcel);
    return parcel;
}

TEST(the_queue_takes_no_more_than_its_lead_however_large_the_budget) {
    sl_budget budget = {.limit = 2 * SL_LEAD_BYTES, .queued = SL_LEAD_BYTES - 1};
    assert_true(sl_budget_has_room(&budget));
    budget.queued++;
    assert_false(sl_budget_has_room(&budget));
    assert_false(sl_budget_is_spent(&budget));
}

TEST(half_of_the_budget_may_be_set_aside_and_is_then_lost_to_the_rest) {
    sl_budget budget = {.limit = 100};
    sl_account first = {0}, second = {0};
    assert_true(sl_budget_set_aside(&budget, &first, 30));
    assert_false(sl_budget_set_aside(&budget, &second, 30));
    assert_true(sl_budget_set_aside(&budget, &first, 30));
    assert_int_equal(budget.aside, 30);

    budget.queued = 69;
    assert_true(sl_budget_has_room(&budget));
    budget.queued = 70;
    assert_false(sl_budget_has_room(&budget));
    assert_true(sl_budget_set_aside(&budget, &first, 0));
    assert_true(sl_budget_has_room(&budget));
    assert_int_equal(budget.aside, 0);
}

TEST(only_what_is_free_is_set_aside_and_a_smaller_limit_takes_it_back) {
    sl_budget budget = {.limit = 100, .queued = 80};
    sl_account account = {0};
    assert_false(sl_budget_set_aside(&budget, &account, 30));
    budget.queued = 0;
    assert_true(sl_budget_set_aside(&budget, &account, 30));

    budget.limit = 20;
    assert_true(sl_budget_has_room(&budget));
    assert_false(sl_budget_set_aside(&budget, &account, 30));
    assert_int_equal(budget.aside, 0);
}

TEST(a_parcel_is_charged_until_the_slowest_lane_has_passed_it) {
    sl_budget budget = {.limit = 1 << 20};
    sl_queue *queue = sl_queue_new(2, &budget);
    sl_parcel *parcel = push_bytes(queue, 1 << 20);
    size_t laggard = 0;
    bool ended;
    assert_ptr_equal(sl_queue_peek(queue, 0, 0, &ended), parcel);
    sl_queue_pass(queue, 0);
    assert_null(sl_queue_peek(queue, 0, 0, &ended));
    assert_false(ended);
    assert_true(sl_queue_find_laggard(queue, &laggard));
    assert_int_equal(laggard, 1);

    sl_queue_close(queue);
    assert_ptr_equal(sl_queue_peek(queue, 1, SL_NEVER, &ended), parcel);
    assert_false(ended);
    sl_queue_pass(queue, 1);
    assert_int_equal(budget.queued, 0);
    assert_false(sl_queue_find_laggard(queue, &laggard));
    sl_queue_destroy(queue);
}

TEST(a_passed_parcel_is_used_again_unless_a_large_row_has_swollen_it) {
    sl_budget budget = {.limit = 64 << 20};
    sl_queue *queue = sl_queue_new(1, &budget);
    for (int swollen = 0; swollen < 2; swollen++) {
        push_bytes(queue, swollen ? 4 << 20 : 1000);
        sl_queue_pass(queue, 0);
        sl_parcel *next = sl_queue_new_parcel(queue);
        assert_int_equal(next->bytes.capacity == 0, swollen);
        sl_parcel_free(next);
    }
    sl_queue_destroy(queue);
}

enum { LANE_COUNT = 3, PARCEL_COUNT = 2000 };

typedef struct lane {
    sl_queue *queue;
    size_t index, in_order, passed;
    pthread_t thread;
} lane;

static void *read_lane(void *argument) {
    lane *self = argument;
    bool ended;
    for (sl_parcel *next; (next = sl_queue_peek(self->queue, self->index, SL_NEVER, &ended));) {
        self->in_order += next->bytes.size == self->passed++;
        sl_queue_pass(self->queue, self->index);
    }
    return NULL;
}

TEST(concurrent_lanes_each_get_every_parcel_in_order) {
    sl_budget budget = {.limit = 1 << 20};
    sl_queue *queue = sl_queue_new(LANE_COUNT, &budget);
    lane lanes[LANE_COUNT];
    for (size_t i = 0; i < LANE_COUNT; i++) {
        lanes[i] = (lane){.queue = queue, .index = i};
        lanes[i].thread = sl_thread_start("lane", read_lane, &lanes[i]);
    }
    for (size_t size = 0; size < PARCEL_COUNT; size++)
        push_bytes(queue, size);
    sl_queue_close(queue);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        pthread_join(lanes[i].thread, NULL);
        assert_true(lanes[i].passed == PARCEL_COUNT && lanes[i].in_order == PARCEL_COUNT);
    }
    assert_int_equal(budget.queued, 0);
    sl_queue_destroy(queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_received_rows_count_against_the_budget_until_they_are_let_go),
        cmocka_unit_test(with_the_lanes_empty_one_half_received_row_at_a_time_may_overdraw),
        cmocka_unit_test(the_queue_takes_no_more_than_its_lead_however_large_the_budget),
        cmocka_unit_test(half_of_the_budget_may_be_set_aside_and_is_then_lost_to_the_rest),
        cmocka_unit_test(only_what_is_free_is_set_aside_and_a_smaller_limit_takes_it_back),
        cmocka_unit_test(a_parcel_is_charged_until_the_slowest_lane_has_passed_it),
        cmocka_unit_test(a_passed_parcel_is_used_again_unless_a_large_row_has_swollen_it),
        cmocka_unit_test(concurrent_lanes_each_get_every_parcel_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
