#include "spanner/scan/scanner.h"

#include "base/os/clock.h"
#include "spanner/client/failure.h"

enum {
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 10000,
    CUT_OFF_PAUSE_MS = 500, /* Such a call ended with OK, which has reset the backoff. */
    SESSION_WAIT_MS = 100,
    TURN_POLL_MS = 10, /* Another thread may free a turn. */
    WARNING_INTERVAL_MS = 10000,
    MAX_SILENCE_DOUBLINGS = 6,
};

struct sl_scanner {
    sl_scanner_setup setup;
    sl_loop *loop;
    sl_channel_pool channels;
    TAILQ_HEAD(, sl_scan) waiting, active;
    int64_t next_warning_ms;
};

sl_reader *sl_scanner_open(sl_scanner_setup setup, sl_loop *loop) {
    sl_scanner *scanner = sl_alloc(sizeof *scanner);
    scanner->setup = setup;
    scanner->loop = loop;
    scanner->channels.endpoint = sl_spanner_endpoint(setup.client);
    TAILQ_INIT(&scanner->waiting);
    TAILQ_INIT(&scanner->active);
    return (sl_reader *)scanner;
}

void *sl_scanner_owner(sl_reader *reader) {
    return ((sl_scanner *)reader)->setup.owner;
}

sl_read *sl_scanner_add(sl_reader *reader, sl_scan *scan) {
    scan->scanner = (sl_scanner *)reader;
    scan->backoff = (sl_backoff){.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS};
    TAILQ_INSERT_TAIL(&scan->scanner->waiting, scan, link);
    return (sl_read *)scan;
}

static void end_call(sl_scan *scan) {
    if (scan->call != NULL)
        sl_call_abandon(scan->call);
    scan->call = NULL;
    sl_buffer_free(&scan->waiting_message);
    sl_result_set_free(&scan->result);
}

static void free_scan(sl_scan *scan) {
    sl_scanner *scanner = scan->scanner;
    end_call(scan);
    if (scan->has_turn) {
        TAILQ_REMOVE(&scanner->active, scan, link);
        atomic_fetch_add(scanner->setup.free_turns, 1);
    } else {
        TAILQ_REMOVE(&scanner->waiting, scan, link);
    }
    scan->ops->destroy(scan);
}

void sl_scanner_close(sl_reader *reader) {
    sl_scanner *scanner = (sl_scanner *)reader;
    while (!TAILQ_EMPTY(&scanner->active))
        free_scan(TAILQ_FIRST(&scanner->active));
    while (!TAILQ_EMPTY(&scanner->waiting))
        free_scan(TAILQ_FIRST(&scanner->waiting));
    sl_channel_pool_free(&scanner->channels);
    free(scanner);
}

void sl_scan_sleep(sl_scan *scan, int64_t until_ms) {
    scan->due_ms = until_ms;
}

void sl_scan_leave(sl_scan *scan) {
    scan->has_left = true;
}

/* After one of the scan's own functions. False if the scan is gone. */
static bool settle(sl_scan *scan, sl_status status, sl_error *err) {
    if (status != SL_OK) {
        sl_wrap(err, "%s", scan->title);
        scan->output->ops->failed(scan->output, err);
    }
    if (status == SL_OK && !scan->has_left)
        return true;
    free_scan(scan);
    return false;
}

static void retry(sl_scan *scan, const char *reason, int64_t least_delay_ms) {
    sl_scanner *scanner = scan->scanner;
    int64_t now_ms = sl_clock_ms(), delay_ms = sl_backoff_next(&scan->backoff);
    sl_spanner_count_retry(scanner->setup.client);
    bool warn = now_ms >= scanner->next_warning_ms;
    if (warn)
        scanner->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    sl_log(&scanner->setup.log, warn ? SL_LOG_WARN : SL_LOG_DEBUG, "%s: %s; reading on",
           scan->title, reason);
    end_call(scan);
    scan->output->ops->hold(scan->output, 0);
    scan->due_ms = now_ms + SL_MAX(delay_ms, least_delay_ms);
}

void sl_scan_retry(sl_scan *scan, const char *reason) {
    retry(scan, reason, CUT_OFF_PAUSE_MS);
}

/* Calls ----------------------------------------------------------------------------------------*/

static void await_message(sl_scan *scan) {
    /* A call that is slow to start, not dead, must get through in the end. */
    unsigned doublings = SL_MIN(scan->silences, MAX_SILENCE_DOUBLINGS);
    scan->due_ms = sl_clock_coarse_ms() + (scan->scanner->setup.silence_timeout_ms << doublings);
    sl_call_read(scan->call);
}

static void take_message(sl_scan *scan, sl_bytes message) {
    bool is_first = scan->result.width == 0;
    if (is_first)
        sl_spanner_report_answer(scan->scanner->setup.client, scan->ticket);
    else
        scan->backoff.failures = 0;
    sl_error err;
    if (!settle(scan, sl_result_set_add(&scan->result, message, &scan->ops->result, scan, &err),
                &err))
        return;
    scan->output->ops->hold(scan->output, scan->result.row.capacity);
    await_message(scan);
}

static void on_message(void *context, sl_bytes message) {
    sl_scan *scan = context;
    if (SL_LIKELY(scan->output->ops->admit(scan->output))) {
        take_message(scan, message);
        return;
    }
    sl_buffer_add(&scan->waiting_message, message);
    scan->due_ms = SL_NEVER;
}

void sl_scanner_resume(sl_read *read) {
    sl_scan *scan = (sl_scan *)read;
    SL_AUTO(sl_buffer_free) sl_buffer message = scan->waiting_message;
    scan->waiting_message = (sl_buffer){0};
    take_message(scan, sl_buffer_bytes(&message));
}

static void on_closed(void *context, const sl_rpc_status *status) {
    sl_scan *scan = context;
    scan->call = NULL;
    bool is_ok = status->code == GRPC_STATUS_OK;
    if (is_ok && (sl_result_set_is_mid_row(&scan->result) || scan->result.width == 0)) {
        retry(scan, "the reply was cut off", 0);
        return;
    }
    sl_error err;
    if (is_ok || sl_spanner_classify(status) == SL_SPANNER_READ_TOO_OLD) {
        end_call(scan);
        scan->output->ops->hold(scan->output, 0);
        scan->due_ms = scan->backoff.failures = 0;
        settle(scan, (is_ok ? scan->ops->complete : scan->ops->too_old)(scan, &err), &err);
        return;
    }
    sl_spanner_report_failure(scan->scanner->setup.client, scan->ticket, status, &err);
    if (err.status == SL_RETRY)
        retry(scan, err.message, status->retry_delay_ms);
    else
        settle(scan, SL_FATAL, &err);
}

void sl_scan_call(sl_scan *scan, const sl_statement *statement) {
    static const sl_call_handler handler = {on_message, on_closed};
    sl_scanner *scanner = scan->scanner;
    scan->due_ms = sl_channel_pool_ready_ms(&scanner->channels);
    if (scan->due_ms > sl_clock_ms())
        return;
    scan->call = sl_spanner_start(scanner->setup.client, statement, scanner->loop,
                                  &scanner->channels, &handler, scan, &scan->ticket);
    if (scan->call != NULL)
        await_message(scan);
    else
        scan->due_ms = sl_clock_ms() + SESSION_WAIT_MS;
}

/* Turns and timers -----------------------------------------------------------------------------*/

static bool take_turn(sl_scanner *scanner) {
    int64_t turns = atomic_load(scanner->setup.free_turns);
    while (turns > 0)
        if (atomic_compare_exchange_weak(scanner->setup.free_turns, &turns, turns - 1))
            return true;
    return false;
}

/* False if the scan is gone. */
static bool run_timer(sl_scan *scan) {
    sl_error err;
    if (scan->call == NULL)
        return settle(scan, scan->ops->begin(scan, &err), &err);
    sl_channel_retire(&scan->scanner->channels, sl_call_channel(scan->call));
    scan->silences++;
    retry(scan, "nothing came within silence_timeout", 0);
    return true;
}

int64_t sl_scanner_tick(sl_reader *reader, int64_t now_ms) {
    sl_scanner *scanner = (sl_scanner *)reader;
    while (!TAILQ_EMPTY(&scanner->waiting) && take_turn(scanner)) {
        sl_scan *scan = TAILQ_FIRST(&scanner->waiting);
        TAILQ_REMOVE(&scanner->waiting, scan, link);
        TAILQ_INSERT_TAIL(&scanner->active, scan, link);
        scan->has_turn = true;
    }
    int64_t next_ms = TAILQ_EMPTY(&scanner->waiting) ? SL_NEVER : now_ms + TURN_POLL_MS;
    for (sl_scan *scan = TAILQ_FIRST(&scanner->active), *next; scan != NULL; scan = next) {
        next = TAILQ_NEXT(scan, link);
        if (scan->due_ms > now_ms || run_timer(scan))
            next_ms = SL_MIN(next_ms, scan->due_ms);
    }
    return next_ms;
}
