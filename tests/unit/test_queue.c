/* The memory budget, and the queue that charges it. */
#include "base/os/clock.h"
#include "engine/queue/queue.h"
#include "support.h"

TEST(half_received_rows_count_against_the_budget_until_they_are_let_go) {
    sl_budget budget = {.limit = 100};
    sl_budget_share holder = {0}, other = {0};
    sl_budget_hold(&budget, &holder, 99);
    assert_true(sl_budget_admits(&budget, &other));
    sl_budget_hold(&budget, &holder, 100);
    assert_false(sl_budget_admits(&budget, &other));
    sl_budget_hold(&budget, &holder, 10);
    assert_int_equal(budget.held, 10);
}

TEST(with_the_sinks_empty_one_half_received_row_at_a_time_may_overdraw) {
    sl_budget budget = {.limit = 100, .queued = 1};
    sl_budget_share first = {0}, second = {0};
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

TEST(a_read_that_a_full_gate_waits_for_may_overdraw_to_begin_a_row) {
    sl_budget budget = {.limit = 100};
    sl_budget_share stopped = {0}, first = {0}, second = {0};
    sl_budget_hold(&budget, &stopped, 100);
    assert_false(sl_budget_admits(&budget, &first));

    budget.gated = 26;
    assert_true(sl_budget_admits(&budget, &first));
    assert_false(sl_budget_admits(&budget, &second));
    sl_budget_hold(&budget, &first, 0);
    assert_true(sl_budget_admits(&budget, &second));
}

static sl_record_batch *push_bytes(sl_queue *queue, size_t size) {
    sl_record_batch *batch = sl_queue_new_batch(queue);
    assert_int_equal(batch->bytes.size, 0);
    sl_buffer_reserve(&batch->bytes, size);
    batch->bytes.size = size;
    sl_queue_push(queue, batch);
    return batch;
}

TEST(the_queue_takes_no_more_than_its_lead_however_large_the_budget) {
    sl_budget budget = {.limit = 2 * SL_MAX_QUEUED_BYTES, .queued = SL_MAX_QUEUED_BYTES - 1};
    assert_true(sl_budget_has_room(&budget));
    budget.queued++;
    assert_false(sl_budget_has_room(&budget));
    assert_false(sl_budget_is_spent(&budget));
}

TEST(half_of_the_workers_budget_may_be_set_aside_and_every_share_shrinks) {
    sl_worker_budget worker = {.total = 100, .share = 20};
    sl_budget budget = {.worker = &worker};
    sl_window_grant first = {0}, second = {0};
    assert_true(sl_window_grant_renew(&first, &worker, 50, true, 0));
    assert_false(sl_window_grant_renew(&second, &worker, 1, true, 0));

    sl_budget_update(&budget);
    budget.queued = 9;
    assert_true(sl_budget_has_room(&budget));
    budget.queued = 10;
    assert_false(sl_budget_has_room(&budget));
    assert_false(sl_window_grant_renew(&first, &worker, 0, false, 0));
    sl_budget_update(&budget);
    assert_true(sl_budget_has_room(&budget));
}

TEST(only_what_no_task_uses_is_set_aside_and_only_for_who_needs_it) {
    sl_worker_budget worker = {.total = 100, .share = 50};
    sl_budget one = {.worker = &worker, .queued = 40}, other = {.worker = &worker, .held = 40};
    sl_budget_update(&one);
    sl_budget_update(&other);
    sl_window_grant grant = {0};
    assert_false(sl_window_grant_renew(&grant, &worker, 30, true, 0));
    sl_budget_withdraw(&other);
    assert_false(sl_window_grant_renew(&grant, &worker, 30, false, 0));
    assert_true(sl_window_grant_renew(&grant, &worker, 30, true, 0));
}

TEST(a_window_goes_to_who_waits_once_it_is_not_needed_or_the_turn_is_over) {
    sl_worker_budget worker = {.total = 100};
    sl_window_grant one = {0}, other = {0};
    assert_true(sl_window_grant_renew(&one, &worker, 30, true, 0));
    int64_t now_ms = 2 * (int64_t)SL_WINDOW_TURN_MS;
    assert_true(sl_window_grant_renew(&one, &worker, 30, false, now_ms));
    assert_false(sl_window_grant_renew(&other, &worker, 30, true, now_ms));
    assert_false(sl_window_grant_renew(&one, &worker, 30, true, now_ms));

    assert_true(sl_window_grant_renew(&other, &worker, 30, true, now_ms));
    assert_false(sl_window_grant_renew(&one, &worker, 30, true, now_ms));
    assert_true(sl_window_grant_renew(&other, &worker, 30, true, now_ms));
    assert_false(sl_window_grant_renew(&other, &worker, 30, false, now_ms));
    assert_int_equal(worker.aside, 0);
}

TEST(a_batch_is_charged_until_the_slowest_sink_index_has_passed_it) {
    sl_budget budget = {.limit = 1 << 20};
    sl_queue *queue = sl_queue_new(2, &budget);
    sl_record_batch *batch = push_bytes(queue, 1 << 20);
    size_t laggard = 0;
    bool ended;
    assert_ptr_equal(sl_queue_peek(queue, 0, 0, &ended), batch);
    sl_queue_pass(queue, 0);
    assert_null(sl_queue_peek(queue, 0, 0, &ended));
    assert_false(ended);
    assert_true(sl_queue_find_laggard(queue, &laggard));
    assert_int_equal(laggard, 1);

    sl_queue_close(queue);
    assert_ptr_equal(sl_queue_peek(queue, 1, SL_NEVER, &ended), batch);
    assert_false(ended);
    sl_queue_pass(queue, 1);
    assert_int_equal(budget.queued, 0);
    assert_false(sl_queue_find_laggard(queue, &laggard));
    sl_queue_destroy(queue);
}

TEST(a_passed_batch_is_used_again_unless_a_large_row_has_swollen_it) {
    sl_budget budget = {.limit = 64 << 20};
    sl_queue *queue = sl_queue_new(1, &budget);
    for (int swollen = 0; swollen < 2; swollen++) {
        push_bytes(queue, swollen ? 4 << 20 : 1000);
        sl_queue_pass(queue, 0);
        sl_record_batch *next = sl_queue_new_batch(queue);
        assert_int_equal(next->bytes.capacity == 0, swollen);
        sl_record_batch_free(next);
    }
    sl_queue_destroy(queue);
}

enum { SINK_COUNT = 3, BATCH_COUNT = 2000 };

typedef struct sink_index {
    sl_queue *queue;
    size_t index, in_order, passed;
    pthread_t thread;
} sink_index;

static void *read_sink_index(void *argument) {
    sink_index *self = argument;
    bool ended;
    for (sl_record_batch *next;
         (next = sl_queue_peek(self->queue, self->index, SL_NEVER, &ended));) {
        self->in_order += next->bytes.size == self->passed++;
        sl_queue_pass(self->queue, self->index);
    }
    return NULL;
}

TEST(concurrent_sinks_each_get_every_batch_in_order) {
    sl_budget budget = {.limit = 1 << 20};
    sl_queue *queue = sl_queue_new(SINK_COUNT, &budget);
    sink_index sinks[SINK_COUNT];
    for (size_t i = 0; i < SINK_COUNT; i++) {
        sinks[i] = (sink_index){.queue = queue, .index = i};
        sinks[i].thread = sl_thread_start("lane", read_sink_index, &sinks[i]);
    }
    for (size_t size = 0; size < BATCH_COUNT; size++)
        push_bytes(queue, size);
    sl_queue_close(queue);
    for (size_t i = 0; i < SINK_COUNT; i++) {
        pthread_join(sinks[i].thread, NULL);
        assert_true(sinks[i].passed == BATCH_COUNT && sinks[i].in_order == BATCH_COUNT);
    }
    assert_int_equal(budget.queued, 0);
    sl_queue_destroy(queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_received_rows_count_against_the_budget_until_they_are_let_go),
        cmocka_unit_test(with_the_sinks_empty_one_half_received_row_at_a_time_may_overdraw),
        cmocka_unit_test(a_read_that_a_full_gate_waits_for_may_overdraw_to_begin_a_row),
        cmocka_unit_test(the_queue_takes_no_more_than_its_lead_however_large_the_budget),
        cmocka_unit_test(half_of_the_workers_budget_may_be_set_aside_and_every_share_shrinks),
        cmocka_unit_test(only_what_no_task_uses_is_set_aside_and_only_for_who_needs_it),
        cmocka_unit_test(a_window_goes_to_who_waits_once_it_is_not_needed_or_the_turn_is_over),
        cmocka_unit_test(a_batch_is_charged_until_the_slowest_sink_index_has_passed_it),
        cmocka_unit_test(a_passed_batch_is_used_again_unless_a_large_row_has_swollen_it),
        cmocka_unit_test(concurrent_sinks_each_get_every_batch_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
