#include "stream/query.h"

#include "stream/malformed.h"

#include <stdlib.h>

/* A change stream query has a sentinel for a read timestamp. Spanner documents INT64_MAX - 1, which
 * no Timestamp holds and Google's Python client fails on, so this is the end of year 9999. */
#define READ_TIMESTAMP_SENTINEL_US (INT64_C(253402300800) * SECOND_US - 1)
/* How much of an idle spell the throttle lets queries make up for, since timers are coarse. */
#define THROTTLE_SLACK_US (10 * MILLISECOND_US)
#define LONGEST_WINDOW_US (1800 * SECOND_US)
enum { MOST_ROWS_PER_MESSAGE = 3 };

/* A resume token, as its bytes. */
typedef struct bookmark {
    uint64_t cursor;
    uint32_t records_sent; /* Google's clients hold heartbeats back until the token changes. */
    uint16_t is_reordered, magic;
} bookmark;
enum { BOOKMARK_MAGIC = 0x6d73 };

typedef struct stream_query {
    sim_simulator *simulator;
    sim_call *call;
    const sim_session *session;
    sim_feed *feed;
    sim_results results;
    sim_timer timer;
    char *token;
    sim_timestamp end;
    int64_t heartbeat_us;
    int64_t heartbeat_due_us; /* NEVER while records flow. */
    int64_t paused_until_us;  /* UNSET when not paused. */

    sim_fault_target target;
    int64_t faults_checked_at; /* The record count for which faults have had their chance. */
    /* What stopped the gathering of rows, to be acted on once they are sent. */
    const sim_fault *fault;
    bool has_message, is_over;
} stream_query;

static void wake(void *context) {
    stream_query *query = context;
    call_wake(query->call);
}

static void sleep_until(stream_query *query, int64_t due_us) {
    loop_schedule(query->simulator->loop, &query->timer, due_us);
}

static bool is_paused(stream_query *query) {
    if (query->paused_until_us != UNSET && query->paused_until_us > clock_now()) {
        sleep_until(query, query->paused_until_us);
        return true;
    }
    query->paused_until_us = UNSET;
    return false;
}

/* Each record books the next free turn, and its query waits for that before sending another. */
static void pay_throttle(stream_query *query) {
    sim_simulator *simulator = query->simulator;
    if (simulator->options.throttle == 0)
        return;
    int64_t turn_us = simulator->throttle_start_us +
                      ++simulator->throttle_count * SECOND_US / simulator->options.throttle;
    int64_t now_us = clock_now();
    if (turn_us < now_us - THROTTLE_SLACK_US) {
        simulator->throttle_start_us = now_us;
        simulator->throttle_count = 1;
        turn_us = now_us + SECOND_US / simulator->options.throttle;
    }
    query->paused_until_us = turn_us;
}

/* With nothing to read: ends a bounded query, appends a heartbeat, or sleeps until one is due. */
static bool take_heartbeat(stream_query *query) {
    const sim_simulator *simulator = query->simulator;
    int64_t position_us = query->feed->position_us;
    if (position_us >= query->end.us) {
        query->is_over = true;
        if (simulator->options.final_heartbeat)
            rows_write_heartbeat(&query->results.values, &simulator->rows, query->end);
        return simulator->options.final_heartbeat;
    }
    int64_t now_us = clock_now();
    if (query->heartbeat_due_us == NEVER)
        query->heartbeat_due_us = now_us + query->heartbeat_us;
    if (now_us >= query->heartbeat_due_us) {
        rows_write_heartbeat(&query->results.values, &simulator->rows, timestamp_at(position_us));
        return true;
    }
    sleep_until(query,
                query->end.us < query->heartbeat_due_us ? query->end.us : query->heartbeat_due_us);
    return false;
}

/* Spanner can end a query that has reached its end time without the partition's last record. */
static bool omits_children(stream_query *query) {
    if (query->target.has_announced || query->end.us > clock_now())
        return false;
    const sim_fault *fault =
        faults_for_query(&query->simulator->faults, FAULT_NO_CHILDREN, &query->target);
    if (fault != NULL)
        fault_note(fault, query->call);
    return fault != NULL;
}

/* Appends one row, or returns false if there is none for now. */
static bool take_row(stream_query *query) {
    size_t size_before = query->results.values.size;
    switch (query->feed->next(query->feed, &query->results.values)) {
    case FEED_DATA:
        pay_throttle(query);
        break;
    case FEED_HEARTBEAT:
    case FEED_EVENT:
        break;
    case FEED_CHILDREN:
        if (omits_children(query)) {
            query->results.values.size = size_before;
            query->is_over = true;
            return false;
        }
        query->target.has_announced = true;
        break;
    case FEED_CAUGHT_UP:
        if (!take_heartbeat(query))
            return false;
        break;
    case FEED_MESSAGE:
        query->has_message = true;
        return false;
    case FEED_FAULT:
        query->fault = &query->feed->fault;
        return false;
    case FEED_END:
        query->is_over = true;
        return false;
    }
    query->heartbeat_due_us = NEVER;
    query->target.records_sent++;
    return true;
}

static bool can_take_row(stream_query *query) {
    if (query->fault != NULL || query->has_message || query->is_over || is_paused(query))
        return false;
    if (query->faults_checked_at != query->target.records_sent) {
        query->faults_checked_at = query->target.records_sent;
        query->fault = faults_for_record(&query->simulator->faults, &query->target);
    }
    return query->fault == NULL;
}

static void gather_rows(stream_query *query) {
    uint32_t wanted = 1;
    if (query->simulator->options.random_chunks)
        wanted += random_below(&query->results.random, MOST_ROWS_PER_MESSAGE);
    while (wanted > 0 && can_take_row(query) && take_row(query))
        wanted--;
}

/* Sends the start of the next row, waiting for one if need be. False while it waits. */
static bool send_fragment(stream_query *query) {
    if (!query->is_over && !query->has_message && take_row(query)) {
        query->target.records_sent--;
        results_send_fragment(&query->results);
        return true;
    }
    return query->is_over || query->has_message;
}

static void suffer_fault(stream_query *query) {
    sim_simulator *simulator = query->simulator;
    const sim_fault *fault = query->fault;
    if (fault->mid_value && !send_fragment(query))
        return;
    query->fault = NULL;
    fault_note(fault, query->call);
    if (fault->action == FAULT_EXPIRE_SESSIONS)
        sessions_expire_all(&simulator->sessions);
    if (fault->action == FAULT_STATUS && fault->code == CODE_OK)
        results_send_metadata(&query->results);
    if (fault_ends_call(fault)) {
        fault_end_call(fault, query->call, query->session->name);
        return;
    }
    if (fault->action == FAULT_MALFORMED) {
        results_send_metadata(&query->results);
        malformed_write(call_begin_message(query->call), &simulator->rows, fault->damage,
                        query->feed->position_us + 1);
        call_end_message(query->call);
    } else if (fault->action == FAULT_GOAWAY) {
        call_send_goaway(query->call);
    } else if (fault->action == FAULT_PAUSE) {
        query->paused_until_us = fault_pause_end_us(fault);
    }
    /* The query goes on, but the call rests if nothing was sent. */
    sleep_until(query, clock_now());
}

static void produce(void *context) {
    stream_query *query = context;
    if (!results_pending(&query->results) && !query->session->deleted)
        gather_rows(query);

    if (results_pending(&query->results)) {
        const bookmark mark = {.cursor = query->feed->cursor,
                               .records_sent = (uint32_t)query->target.records_sent,
                               .is_reordered = query->feed->is_reordered,
                               .magic = BOOKMARK_MAGIC};
        results_send(&query->results, (sim_slice){(const char *)&mark, sizeof mark});
    } else if (query->session->deleted) {
        sim_status status;
        session_not_found(&status, slice_of(query->session->name));
        call_finish(query->call, &status);
    } else if (query->fault != NULL) {
        suffer_fault(query);
    } else if (query->has_message) {
        query->has_message = false;
        results_send_metadata(&query->results);
        buffer_append(call_begin_message(query->call), query->feed->message);
        call_end_message(query->call);
    } else if (query->is_over) {
        results_send_metadata(&query->results);
        call_finish(query->call, &(sim_status){.code = CODE_OK});
    }
}

static void release(void *context) {
    stream_query *query = context;
    json_object_set_new(call_notes(query->call), "records",
                        json_integer(query->target.records_sent));
    sleep_until(query, NEVER);
    query->feed->destroy(query->feed);
    results_free(&query->results);
    free(query->token);
    free(query);
}

static bool check_start(const sim_simulator *simulator, sim_timestamp start, int64_t now_us,
                        sim_status *status) {
    int64_t earliest_us = now_us - simulator->options.retention_us;
    if (earliest_us < simulator->options.origin_us)
        earliest_us = simulator->options.origin_us;
    if (start.us < earliest_us)
        return status_fail(status, CODE_OUT_OF_RANGE,
                           "Specified start_timestamp is too far in the past. Please specify a "
                           "start_timestamp within the earliest read timestamp: %s. Received "
                           "start_timestamp: %s.",
                           timestamp_text(timestamp_at(earliest_us)).text,
                           timestamp_text(start).text);
    if (start.us > now_us)
        return status_fail(status, CODE_OUT_OF_RANGE,
                           "Specified start_timestamp is too far in the future. Please specify a "
                           "start_timestamp within the earliest read timestamp: %s, and the "
                           "current maximum start timestamp: %s. Received start_timestamp: %s.",
                           timestamp_text(timestamp_at(earliest_us)).text,
                           timestamp_text(timestamp_at(now_us)).text, timestamp_text(start).text);
    return true;
}

static bool check_window(const sim_arguments *arguments, int64_t now_us, sim_status *status) {
    if (arguments->end.us == NEVER)
        return status_fail(status, CODE_INVALID_ARGUMENT, "end_timestamp must not be null.");
    if (arguments->end.us <= now_us + LONGEST_WINDOW_US)
        return true;
    return status_fail(status, CODE_OUT_OF_RANGE,
                       "Specified end_timestamp is too far in the future. Please specify an "
                       "end_timestamp within the earliest start timestamp: %s, and the current "
                       "maximum end timestamp: %s. Received end_timestamp: %s.",
                       timestamp_text(arguments->start).text,
                       timestamp_text(timestamp_at(now_us + LONGEST_WINDOW_US)).text,
                       timestamp_text(arguments->end).text);
}

/* Returns how many queries the token has had, this one included. */
static size_t count_attempt(sim_simulator *simulator, sim_slice token) {
    const char *key = token.data ? token.data : "";
    json_t *earlier = json_object_getn(simulator->query_counts, key, token.size);
    json_int_t count = json_integer_value(earlier) + 1;
    json_object_setn_new_nocheck(simulator->query_counts, key, token.size, json_integer(count));
    return (size_t)count;
}

static sim_feed *open_feed(sim_simulator *simulator, const sim_arguments *arguments, size_t attempt,
                           int64_t now_us, sim_status *status) {
    if (simulator->script != NULL)
        return script_feed_open(simulator->script, &simulator->rows, arguments, attempt, status);
    /* The history's timer may be late, and the query may start at any time up to now. */
    history_advance(simulator->history, now_us);
    return history_feed_open(simulator->history, &simulator->rows, arguments, status);
}

/* A token that is not ours, such as a script's, restarts the answer. */
static bool resume(sim_feed *feed, sim_slice resume_token) {
    bookmark mark = {0};
    if (resume_token.size == sizeof mark)
        memcpy(&mark, resume_token.data, sizeof mark);
    if (mark.magic != BOOKMARK_MAGIC)
        return false;
    feed->cursor = mark.cursor;
    feed->is_reordered = mark.is_reordered != 0;
    return true;
}

/* Reverses every second answer, so that each differs from the one before. */
static void reorder_if_asked(stream_query *query, size_t attempt) {
    const sim_fault *fault = attempt % 2 == 0 ? faults_for_query(&query->simulator->faults,
                                                                 FAULT_REORDER, &query->target)
                                              : NULL;
    query->feed->is_reordered = fault != NULL;
    if (fault != NULL)
        fault_note(fault, query->call);
}

bool query_start(sim_simulator *simulator, sim_call *call, const sim_request *request,
                 sim_status *status) {
    sim_arguments arguments;
    int64_t now_us = clock_now();
    if (!arguments_read(&arguments, &simulator->schema, request, call, status) ||
        !check_start(simulator, arguments.start, now_us, status) ||
        (is_mutable(&simulator->options) && !check_window(&arguments, now_us, status)))
        return false;
    size_t attempt = count_attempt(simulator, arguments.token);
    sim_feed *feed = open_feed(simulator, &arguments, attempt, now_us, status);
    if (feed == NULL)
        return false;

    stream_query *query = allocate(1, sizeof *query);
    char *token = arguments.token.data ? slice_duplicate(arguments.token) : NULL;
    *query = (stream_query){
        .simulator = simulator,
        .call = call,
        .session = request->session,
        .feed = feed,
        .results = {.call = call,
                    .options = &simulator->options,
                    .random = {random_hash((uint64_t)simulator->options.seed,
                                           (uint64_t)feed->partition << 32 | attempt)}},
        .timer = {.on_due = wake, .context = query},
        .token = token,
        .end = arguments.end,
        .heartbeat_us = arguments.heartbeat_ms * MILLISECOND_US,
        .heartbeat_due_us = NEVER,
        .paused_until_us = UNSET,
        .target = {.token = token, .partition = feed->partition},
        .faults_checked_at = -1,
    };
    feed->observer.notify = wake;
    feed->observer.context = query;
    if (!resume(feed, request->resume_token))
        reorder_if_asked(query, attempt);

    sim_transaction transaction = request->transaction;
    transaction.read_us = READ_TIMESTAMP_SENTINEL_US;
    rows_write_metadata(&query->results.metadata, &simulator->rows, &transaction);
    call_set_producer(call,
                      (sim_producer){.produce = produce, .release = release, .context = query});
    return true;
}
