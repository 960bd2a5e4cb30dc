/* The Pub/Sub sink's queue, against a model of the service and with a clock of the test's own. */
#include "base/os/clock.h"
#include "google/pubsub/v1/pubsub.pb-c.h"
#include "pubsub/send_queue.h"
#include "support.h"

enum { INTERVAL_MS = 50, RETRY_TIMEOUT_MS = 60000, TOPICS = 2, KEYS = 3, LINES = TOPICS * KEYS };

static const pubsub_topic topics[TOPICS] = {{.index = 0, .name = "a"}, {.index = 1, .name = "b"}};
static const message_format format = {.key_count = 1};
static const sl_schema schema;

static send_queue new_queue(int64_t retry_timeout_ms) {
    return (send_queue){.publish_interval_ms = INTERVAL_MS, .retry_timeout_ms = retry_timeout_ms};
}

/* The message's data starts with its number, which is also the record's id and format key. */
static void add(send_queue *queue, uint32_t line, uint32_t number, size_t size) {
    SL_AUTO_FREE char *data = sl_alloc(sizeof number + size);
    memcpy(data, &number, sizeof number);
    sl_record record = {.table = SL_LITERAL("T"),
                        .commit_micros = number,
                        .id = {data, sizeof number},
                        .key = SL_LITERAL("{\"Id\":\"7\"}"),
                        .value = {data, sizeof number + size},
                        .schema = &schema,
                        .format_key = {data, sizeof number},
                        .key_schema = &schema};
    pubsub_message message = message_plan(&format, &record, &topics[line % TOPICS]);
    message.key = line / TOPICS;
    send_queue_add(queue, &message);
}

static void add_event(send_queue *queue, uint32_t line, const char *ordering_key) {
    sl_record record = {.value = SL_LITERAL("v")};
    pubsub_event event = {.ordering_key = sl_text(ordering_key), .line = line};
    pubsub_message message = message_plan_event(&format, &record, &topics[0], &event);
    send_queue_add(queue, &message);
}

static bool settle(send_queue *queue, send_queue_request request, grpc_status_code code,
                   int64_t now_ms) {
    return send_queue_settle(queue, request.line, &(sl_rpc_status){.code = code}, now_ms);
}

static send_queue_request take_one(send_queue *queue, int64_t now_ms) {
    send_queue_request due[2];
    int64_t next_ms;
    assert_int_equal(send_queue_take_due(queue, now_ms, due, SL_COUNT(due), &next_ms), 1);
    return due[0];
}

/* Nothing may be due now. */
static int64_t next_due_ms(send_queue *queue, int64_t now_ms) {
    send_queue_request due;
    int64_t next_ms;
    assert_int_equal(send_queue_take_due(queue, now_ms, &due, 1, &next_ms), 0);
    return next_ms;
}

TEST(events_share_a_request_only_with_their_own_key_and_their_lines_are_bounded) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    queue.max_busy_lines = 2;
    add_event(&queue, 7, "a");
    add_event(&queue, 7, "a");
    add_event(&queue, 7, "b");
    assert_false(send_queue_is_full(&queue));
    send_queue_request due;
    int64_t next_ms;
    assert_int_equal(send_queue_take_due(&queue, 0, &due, 1, &next_ms), 1);
    assert_int_equal(due.offer.count, 2);

    add_event(&queue, 8, "c");
    assert_true(settle(&queue, due, GRPC_STATUS_OK, 0));
    assert_true(send_queue_is_full(&queue));
    assert_int_equal(send_queue_take_due(&queue, INTERVAL_MS, &due, 1, &next_ms), 1);
    assert_true(settle(&queue, due, GRPC_STATUS_OK, INTERVAL_MS));
    assert_false(send_queue_is_full(&queue));
}

TEST(a_lone_message_goes_at_once_and_the_next_ones_gather) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    add(&queue, 0, 0, 0);
    assert_true(queue.reschedule);
    assert_true(settle(&queue, take_one(&queue, 0), GRPC_STATUS_OK, 1));
    assert_true(send_queue_is_empty(&queue));
    assert_int_equal(next_due_ms(&queue, 1), SL_NEVER);

    add(&queue, 0, 1, 0);
    add(&queue, 0, 2, 0);
    assert_int_equal(next_due_ms(&queue, 2), INTERVAL_MS);
    send_queue_request request = take_one(&queue, INTERVAL_MS);
    assert_int_equal(request.offer.count, 2);
    assert_true(settle(&queue, request, GRPC_STATUS_OK, INTERVAL_MS));

    for (uint32_t i = 0; i <= PUBSUB_MAX_REQUEST_MESSAGES; i++)
        add(&queue, 0, i, 0);
    request = take_one(&queue, INTERVAL_MS);
    assert_int_equal(request.offer.count, PUBSUB_MAX_REQUEST_MESSAGES);
    assert_true(settle(&queue, request, GRPC_STATUS_OK, INTERVAL_MS));
    assert_int_equal(next_due_ms(&queue, INTERVAL_MS), 2 * INTERVAL_MS);
    queue.hurried = true;
    assert_int_equal(take_one(&queue, INTERVAL_MS).offer.count, 1);
}

TEST(retries_wait_as_the_server_asks_and_end_at_the_timeout) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    queue.hurried = true;
    add(&queue, 0, 0, 0);
    sl_rpc_status busy = {.code = GRPC_STATUS_RESOURCE_EXHAUSTED, .retry_delay_ms = 7000};
    assert_true(send_queue_settle(&queue, take_one(&queue, 0).line, &busy, 0));
    int64_t now_ms = next_due_ms(&queue, 0);
    assert_int_equal(now_ms, 7000);
    while (settle(&queue, take_one(&queue, now_ms), GRPC_STATUS_UNAVAILABLE, now_ms))
        now_ms = next_due_ms(&queue, now_ms);
    assert_int_equal(now_ms, RETRY_TIMEOUT_MS);
    assert_false(send_queue_is_empty(&queue));
}

TEST(a_line_counts_as_failing_until_its_own_request_is_through) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    add(&queue, 0, 0, 0);
    assert_true(settle(&queue, take_one(&queue, 0), GRPC_STATUS_UNAVAILABLE, 0));
    add(&queue, 1, 0, 0);
    assert_true(settle(&queue, take_one(&queue, 0), GRPC_STATUS_OK, 0));
    assert_int_equal(queue.failing_lines, 1);
    assert_true(settle(&queue, take_one(&queue, 1000), GRPC_STATUS_UNAVAILABLE, 1000));
    assert_int_equal(queue.failing_lines, 1);
    assert_true(settle(&queue, take_one(&queue, 2000), GRPC_STATUS_OK, 2000));
    assert_int_equal(queue.failing_lines, 0);
}

TEST(a_refused_token_is_forgiven_once_in_a_row) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    add(&queue, 0, 0, 0);
    assert_true(settle(&queue, take_one(&queue, 0), GRPC_STATUS_UNAUTHENTICATED, 0));
    assert_true(settle(&queue, take_one(&queue, 0), GRPC_STATUS_UNAVAILABLE, 0));
    assert_true(settle(&queue, take_one(&queue, 1000), GRPC_STATUS_UNAUTHENTICATED, 1000));
    assert_false(settle(&queue, take_one(&queue, 1000), GRPC_STATUS_UNAUTHENTICATED, 1000));
}

/* How many requests it takes to settle a full batch whose first messages are invalid. */
static size_t requests_with_invalid(uint32_t invalid) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    for (uint32_t i = 0; i < PUBSUB_MAX_REQUEST_MESSAGES; i++)
        add(&queue, 0, i, 0);
    size_t requests = 0;
    for (; !send_queue_is_empty(&queue); requests++) {
        send_queue_request request = take_one(&queue, 0);
        bool valid = request.line->first->settled >= invalid;
        assert_true(
            settle(&queue, request, valid ? GRPC_STATUS_OK : GRPC_STATUS_INVALID_ARGUMENT, 0));
        if (send_queue_find_blocked(&queue) != NULL)
            send_queue_unblock(&queue, request.line);
    }
    return requests;
}

TEST(invalid_messages_cost_few_requests_whether_rare_or_common) {
    assert_in_range(requests_with_invalid(1), 11, 21);
    assert_in_range(requests_with_invalid(1000), 1000, 1010);
}

TEST(many_lines_fill_the_queue_and_leave_nothing_behind) {
    SL_AUTO(send_queue_free) send_queue queue = new_queue(RETRY_TIMEOUT_MS);
    uint32_t lines = 0;
    for (; !send_queue_is_full(&queue); lines++) {
        assert_true(lines < SEND_QUEUE_FULL_BYTES / 4000);
        add(&queue, lines, 0, 4000);
    }
    send_queue_request due[100];
    int64_t next_ms;
    for (size_t count; (count = send_queue_take_due(&queue, 0, due, SL_COUNT(due), &next_ms)) > 0;)
        for (; count > 0; lines--)
            assert_true(settle(&queue, due[--count], GRPC_STATUS_OK, 0));
    assert_int_equal(lines, 0);
    assert_true(send_queue_is_empty(&queue));
    assert_in_range(queue.spare_bytes, 1, SEND_QUEUE_SPARE_BYTES);
    assert_int_equal(next_due_ms(&queue, INTERVAL_MS), SL_NEVER);
    assert_int_equal(queue.lines.count, 0);
}

/* Each line's messages are numbered from 0. */
typedef struct model {
    send_queue queue;
    int64_t now_ms;
    uint32_t invalid_every;
    uint32_t added[LINES], done[LINES]; /* Done is published at least once, or refused. */
    send_queue_request flying[LINES];
} model;

static size_t index_of(const send_queue_line *line) {
    return (uint32_t)line->id * TOPICS + line->topic->index;
}

static bool is_invalid(const model *self, uint32_t number) {
    return (number + 1) % self->invalid_every == 0;
}

static uint32_t number_in(const void *data) {
    uint32_t number;
    memcpy(&number, data, sizeof number);
    return number;
}

static void launch(model *self) {
    send_queue_request due[LINES];
    int64_t next_ms;
    size_t count =
        send_queue_take_due(&self->queue, self->now_ms, due, 1 + random_below(LINES), &next_ms);
    for (size_t i = 0; i < count; i++) {
        assert_null(self->flying[index_of(due[i].line)].line);
        self->flying[index_of(due[i].line)] = due[i];
    }
}

static void answer(model *self, size_t line) {
    publish_batch_offer offer = self->flying[line].offer;
    assert_in_range(offer.count, 1, PUBSUB_MAX_REQUEST_MESSAGES);
    assert_true(offer.count == 1 || offer.wire.size <= PUBLISH_BATCH_TARGET_BYTES);
    Google__Pubsub__V1__PublishRequest *request = google__pubsub__v1__publish_request__unpack(
        NULL, offer.wire.size, (const uint8_t *)offer.wire.data);
    require(request != NULL && request->n_messages == offer.count, "the offer is not its messages");

    grpc_status_code code = one_in(5) ? GRPC_STATUS_UNAVAILABLE : GRPC_STATUS_OK;
    bool arrives = code == GRPC_STATUS_OK || one_in(2);
    for (size_t i = 0; arrives && i < offer.count; i++) {
        if (is_invalid(self, number_in(request->messages[i]->data.data))) {
            code = GRPC_STATUS_INVALID_ARGUMENT;
            arrives = false;
        }
    }
    for (size_t i = 0; arrives && i < offer.count; i++) {
        uint32_t number = number_in(request->messages[i]->data.data);
        assert_true(number <= self->done[line]);
        self->done[line] += number == self->done[line];
    }
    google__pubsub__v1__publish_request__free_unpacked(request, NULL);
    assert_true(settle(&self->queue, self->flying[line], code, self->now_ms));
    self->flying[line].line = NULL;
}

static void take_back(model *self, send_queue_line *line) {
    uint32_t number = self->done[index_of(line)]++;
    assert_true(is_invalid(self, number));
    sl_record record = publish_batch_first_record(line->first);
    assert_int_equal(record.commit_micros, number);
    assert_int_equal(number_in(record.id.data), number);
    assert_int_equal(number_in(record.value.data), number);
    assert_int_equal(number_in(record.format_key.data), number);
    expect_bytes(record.key, "{\"Id\":\"7\"}");
    send_queue_unblock(&self->queue, line);
}

static void play_a_history(void) {
    model self = {.queue = new_queue(INT32_MAX),
                  .invalid_every = (uint32_t)random_between(1, 1 << random_below(12))};
    for (size_t step = 0; step < 200 || !send_queue_is_empty(&self.queue); step++) {
        require(step < 1000000, "the queue does not drain");
        uint32_t line = (uint32_t)random_below(LINES);
        for (size_t n = step < 200 ? random_below(one_in(200) ? 1500 : 8) : 0; n > 0; n--)
            add(&self.queue, line, self.added[line]++,
                random_below(one_in(1000) ? 3 * PUBLISH_BATCH_TARGET_BYTES / 2 : 50));
        self.now_ms += random_between(0, INTERVAL_MS);
        if (one_in(2))
            launch(&self);
        if (self.flying[line].line != NULL)
            answer(&self, line);
        send_queue_line *blocked = send_queue_find_blocked(&self.queue);
        if (blocked != NULL && one_in(3))
            take_back(&self, blocked);
    }
    assert_memory_equal(self.done, self.added, sizeof self.done);
    send_queue_free(&self.queue);
}

TEST(each_message_is_published_or_refused_in_its_turn) {
    for_each_seed(40, play_a_history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            events_share_a_request_only_with_their_own_key_and_their_lines_are_bounded),
        cmocka_unit_test(a_lone_message_goes_at_once_and_the_next_ones_gather),
        cmocka_unit_test(retries_wait_as_the_server_asks_and_end_at_the_timeout),
        cmocka_unit_test(a_line_counts_as_failing_until_its_own_request_is_through),
        cmocka_unit_test(a_refused_token_is_forgiven_once_in_a_row),
        cmocka_unit_test(invalid_messages_cost_few_requests_whether_rare_or_common),
        cmocka_unit_test(many_lines_fill_the_queue_and_leave_nothing_behind),
        SEEDED_TEST(each_message_is_published_or_refused_in_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
