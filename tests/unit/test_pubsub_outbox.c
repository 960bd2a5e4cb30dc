/* The Pub/Sub sink's outbox, against a model of the service and with a clock of the test's own. */
#include "base/os/clock.h"
#include "google/pubsub/v1/pubsub.pb-c.h"
#include "pubsub/outbox.h"
#include "support.h"

enum { INTERVAL_MS = 50, RETRY_TIMEOUT_MS = 60000, TOPICS = 2, KEYS = 3, LINES = TOPICS * KEYS };

static const pubsub_topic topics[TOPICS] = {{.index = 0, .name = "a"}, {.index = 1, .name = "b"}};
static const message_format format = {.key_count = 1};
static const sl_schema schema;

static message_outbox new_outbox(int64_t retry_timeout_ms) {
    return (message_outbox){.publish_interval_ms = INTERVAL_MS,
                            .retry_timeout_ms = retry_timeout_ms};
}

/* The message's data starts with its number, which is also the record's id and format key. */
static void add(message_outbox *outbox, uint32_t line, uint32_t number, size_t size) {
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
    outbox_add(outbox, &message);
}

static bool settle(message_outbox *outbox, outbox_request request, grpc_status_code code,
                   int64_t now_ms) {
    return outbox_settle(outbox, request.line, &(sl_rpc_status){.code = code}, now_ms);
}

static outbox_request take_one(message_outbox *outbox, int64_t now_ms) {
    outbox_request due[2];
    int64_t next_ms;
    assert_int_equal(outbox_take_due(outbox, now_ms, due, SL_COUNT(due), &next_ms), 1);
    return due[0];
}

/* Nothing may be due now. */
static int64_t next_due_ms(message_outbox *outbox, int64_t now_ms) {
    outbox_request due;
    int64_t next_ms;
    assert_int_equal(outbox_take_due(outbox, now_ms, &due, 1, &next_ms), 0);
    return next_ms;
}

TEST(a_lone_message_goes_at_once_and_the_next_ones_gather) {
    SL_AUTO(outbox_free) message_outbox outbox = new_outbox(RETRY_TIMEOUT_MS);
    add(&outbox, 0, 0, 0);
    assert_true(outbox.reschedule);
    assert_true(settle(&outbox, take_one(&outbox, 0), GRPC_STATUS_OK, 1));
    assert_true(outbox_is_empty(&outbox));
    assert_int_equal(next_due_ms(&outbox, 1), SL_NEVER);

    add(&outbox, 0, 1, 0);
    add(&outbox, 0, 2, 0);
    assert_int_equal(next_due_ms(&outbox, 2), INTERVAL_MS);
    outbox_request request = take_one(&outbox, INTERVAL_MS);
    assert_int_equal(request.offer.count, 2);
    assert_true(settle(&outbox, request, GRPC_STATUS_OK, INTERVAL_MS));

    for (uint32_t i = 0; i <= PUBSUB_MAX_REQUEST_MESSAGES; i++)
        add(&outbox, 0, i, 0);
    request = take_one(&outbox, INTERVAL_MS);
    assert_int_equal(request.offer.count, PUBSUB_MAX_REQUEST_MESSAGES);
    assert_true(settle(&outbox, request, GRPC_STATUS_OK, INTERVAL_MS));
    assert_int_equal(next_due_ms(&outbox, INTERVAL_MS), 2 * INTERVAL_MS);
    outbox.hurried = true;
    assert_int_equal(take_one(&outbox, INTERVAL_MS).offer.count, 1);
}

TEST(retries_wait_as_the_server_asks_and_end_at_the_timeout) {
    SL_AUTO(outbox_free) message_outbox outbox = new_outbox(RETRY_TIMEOUT_MS);
    outbox.hurried = true;
    add(&outbox, 0, 0, 0);
    sl_rpc_status busy = {.code = GRPC_STATUS_RESOURCE_EXHAUSTED, .retry_delay_ms = 7000};
    assert_true(outbox_settle(&outbox, take_one(&outbox, 0).line, &busy, 0));
    int64_t now_ms = next_due_ms(&outbox, 0);
    assert_int_equal(now_ms, 7000);
    while (settle(&outbox, take_one(&outbox, now_ms), GRPC_STATUS_UNAVAILABLE, now_ms))
        now_ms = next_due_ms(&outbox, now_ms);
    assert_int_equal(now_ms, RETRY_TIMEOUT_MS);
    assert_false(outbox_is_empty(&outbox));
}

TEST(a_refused_token_is_forgiven_once_in_a_row) {
    SL_AUTO(outbox_free) message_outbox outbox = new_outbox(RETRY_TIMEOUT_MS);
    add(&outbox, 0, 0, 0);
    assert_true(settle(&outbox, take_one(&outbox, 0), GRPC_STATUS_UNAUTHENTICATED, 0));
    assert_true(settle(&outbox, take_one(&outbox, 0), GRPC_STATUS_UNAVAILABLE, 0));
    assert_true(settle(&outbox, take_one(&outbox, 1000), GRPC_STATUS_UNAUTHENTICATED, 1000));
    assert_false(settle(&outbox, take_one(&outbox, 1000), GRPC_STATUS_UNAUTHENTICATED, 1000));
}

/* How many requests it takes to settle a full bundle whose first messages are invalid. */
static size_t requests_with_invalid(uint32_t invalid) {
    SL_AUTO(outbox_free) message_outbox outbox = new_outbox(RETRY_TIMEOUT_MS);
    for (uint32_t i = 0; i < PUBSUB_MAX_REQUEST_MESSAGES; i++)
        add(&outbox, 0, i, 0);
    size_t requests = 0;
    for (; !outbox_is_empty(&outbox); requests++) {
        outbox_request request = take_one(&outbox, 0);
        bool valid = request.line->first->settled >= invalid;
        assert_true(
            settle(&outbox, request, valid ? GRPC_STATUS_OK : GRPC_STATUS_INVALID_ARGUMENT, 0));
        if (outbox_find_blocked(&outbox) != NULL)
            outbox_unblock(&outbox, request.line);
    }
    return requests;
}

TEST(invalid_messages_cost_few_requests_whether_rare_or_common) {
    assert_in_range(requests_with_invalid(1), 11, 21);
    assert_in_range(requests_with_invalid(1000), 1000, 1010);
}

TEST(many_lines_fill_the_outbox_and_leave_nothing_behind) {
    SL_AUTO(outbox_free) message_outbox outbox = new_outbox(RETRY_TIMEOUT_MS);
    uint32_t lines = 0;
    for (; !outbox_is_full(&outbox); lines++) {
        assert_true(lines < OUTBOX_FULL_BYTES / 4000);
        add(&outbox, lines, 0, 4000);
    }
    outbox_request due[100];
    int64_t next_ms;
    for (size_t count; (count = outbox_take_due(&outbox, 0, due, SL_COUNT(due), &next_ms)) > 0;)
        for (; count > 0; lines--)
            assert_true(settle(&outbox, due[--count], GRPC_STATUS_OK, 0));
    assert_int_equal(lines, 0);
    assert_true(outbox_is_empty(&outbox));
    assert_in_range(outbox.spare_bytes, 1, OUTBOX_SPARE_BYTES);
    assert_int_equal(next_due_ms(&outbox, INTERVAL_MS), SL_NEVER);
    assert_int_equal(outbox.lines.count, 0);
}

/* Each line's messages are numbered from 0. */
typedef struct model {
    message_outbox outbox;
    int64_t now_ms;
    uint32_t invalid_every;
    uint32_t added[LINES], done[LINES]; /* Done is published at least once, or refused. */
    outbox_request flying[LINES];
} model;

static size_t index_of(const outbox_line *line) {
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
    outbox_request due[LINES];
    int64_t next_ms;
    size_t count =
        outbox_take_due(&self->outbox, self->now_ms, due, 1 + random_below(LINES), &next_ms);
    for (size_t i = 0; i < count; i++) {
        assert_null(self->flying[index_of(due[i].line)].line);
        self->flying[index_of(due[i].line)] = due[i];
    }
}

static void answer(model *self, size_t line) {
    bundle_offer offer = self->flying[line].offer;
    assert_in_range(offer.count, 1, PUBSUB_MAX_REQUEST_MESSAGES);
    assert_true(offer.count == 1 || offer.wire.size <= BUNDLE_TARGET_BYTES);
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
    assert_true(settle(&self->outbox, self->flying[line], code, self->now_ms));
    self->flying[line].line = NULL;
}

static void take_back(model *self, outbox_line *line) {
    uint32_t number = self->done[index_of(line)]++;
    assert_true(is_invalid(self, number));
    sl_record record = bundle_first_record(line->first);
    assert_int_equal(record.commit_micros, number);
    assert_int_equal(number_in(record.id.data), number);
    assert_int_equal(number_in(record.value.data), number);
    assert_int_equal(number_in(record.format_key.data), number);
    expect_bytes(record.key, "{\"Id\":\"7\"}");
    outbox_unblock(&self->outbox, line);
}

static void play_a_history(void) {
    model self = {.outbox = new_outbox(INT32_MAX),
                  .invalid_every = (uint32_t)random_between(1, 1 << random_below(12))};
    for (size_t step = 0; step < 200 || !outbox_is_empty(&self.outbox); step++) {
        require(step < 1000000, "the outbox does not drain");
        uint32_t line = (uint32_t)random_below(LINES);
        for (size_t n = step < 200 ? random_below(one_in(200) ? 1500 : 8) : 0; n > 0; n--)
            add(&self.outbox, line, self.added[line]++,
                random_below(one_in(1000) ? 3 * BUNDLE_TARGET_BYTES / 2 : 50));
        self.now_ms += random_between(0, INTERVAL_MS);
        if (one_in(2))
            launch(&self);
        if (self.flying[line].line != NULL)
            answer(&self, line);
        outbox_line *blocked = outbox_find_blocked(&self.outbox);
        if (blocked != NULL && one_in(3))
            take_back(&self, blocked);
    }
    assert_memory_equal(self.done, self.added, sizeof self.done);
    outbox_free(&self.outbox);
}

TEST(each_message_is_published_or_refused_in_its_turn) {
    for_each_seed(40, play_a_history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_message_goes_at_once_and_the_next_ones_gather),
        cmocka_unit_test(retries_wait_as_the_server_asks_and_end_at_the_timeout),
        cmocka_unit_test(a_refused_token_is_forgiven_once_in_a_row),
        cmocka_unit_test(invalid_messages_cost_few_requests_whether_rare_or_common),
        cmocka_unit_test(many_lines_fill_the_outbox_and_leave_nothing_behind),
        SEEDED_TEST(each_message_is_published_or_refused_in_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
