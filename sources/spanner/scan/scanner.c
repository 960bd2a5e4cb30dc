#include "spanner/scan/scanner.h"

#include "base/os/clock.h"
#include "spanner/client/failure.h"

/* Such a call ended with OK, which has reset the backoff. */
enum { CUT_OFF_PAUSE_MS = 500 };
/* All that a scan reads is waiting for it from the start. */
#define ALWAYS_BEHIND_MS INT64_MAX

struct sl_scanner {
    sl_scanner_setup setup;
    sl_call_group calls;
    sl_retry_warnings warnings;
    sl_window_pools pools;
    atomic_bool has_advised;
    TAILQ_HEAD(, sl_scan) scans;
};

void *sl_scanner_owner(sl_reader *reader) {
    return ((sl_scanner *)reader)->setup.owner;
}

sl_read *sl_scanner_add(sl_reader *reader, sl_scan *scan) {
    scan->scanner = (sl_scanner *)reader;
    scan->call = sl_streaming_call_make(&scan->scanner->calls, &scan->scanner->pools.usual,
                                        &scan->ops->result, scan);
    scan->window =
        (sl_window){&scan->scanner->pools, &scan->call, scan->output, .title = scan->title};
    TAILQ_INSERT_TAIL(&scan->scanner->scans, scan, link);
    return (sl_read *)scan;
}

static void free_scan(sl_scan *scan) {
    sl_streaming_call_end(&scan->call);
    TAILQ_REMOVE(&scan->scanner->scans, scan, link);
    scan->ops->destroy(scan);
}

void sl_scanner_close(sl_reader *reader) {
    sl_scanner *scanner = (sl_scanner *)reader;
    while (!TAILQ_EMPTY(&scanner->scans))
        free_scan(TAILQ_FIRST(&scanner->scans));
    sl_window_pools_free(&scanner->pools);
    free(scanner);
}

void sl_scan_sleep(sl_scan *scan, int64_t until_ms) {
    sl_streaming_call_sleep(&scan->call, until_ms);
}

void sl_scan_leave(sl_scan *scan) {
    scan->has_left = true;
}

/* Acts on the result of one of the scan's ops. False if the scan failed or left, and is freed. */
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

/* Calls ----------------------------------------------------------------------------------------*/

void sl_scan_call(sl_scan *scan, const sl_statement *statement) {
    sl_window_follow_others(&scan->window);
    sl_window_begin_call(&scan->window);
    if (sl_streaming_call_may_start(&scan->call) && sl_streaming_call_start(&scan->call, statement))
        sl_streaming_call_await(&scan->call, sl_clock_coarse_ms());
}

void sl_scan_retry(sl_scan *scan, const char *reason) {
    sl_streaming_call_retry(&scan->call, reason, CUT_OFF_PAUSE_MS);
}

void sl_scanner_resume(sl_read *read) {
    sl_scan *scan = (sl_scan *)read;
    if (!sl_window_resume(&scan->window))
        sl_scan_sleep(scan, 0);
}

static bool admit(void *context) {
    sl_scan *scan = context;
    bool is_admitted = scan->output->ops->admit(scan->output);
    if (!is_admitted)
        sl_window_pause(&scan->window);
    return is_admitted;
}

static void on_decoded(void *context, size_t message_bytes) {
    sl_scan *scan = context;
    int64_t now_ms = sl_clock_coarse_ms();
    if (scan->ops->has_had_enough != NULL && scan->ops->has_had_enough(scan)) {
        sl_window_narrow(&scan->window);
        sl_scan_sleep(scan, 0);
    } else if (sl_window_count(&scan->window, message_bytes, now_ms) &&
               sl_window_review(&scan->window, ALWAYS_BEHIND_MS, now_ms)) {
        sl_scan_sleep(scan, 0);
    } else {
        scan->output->ops->hold(scan->output, scan->call.result.row.capacity);
        sl_streaming_call_await(&scan->call, now_ms);
    }
}

static void on_completed(void *context) {
    sl_scan *scan = context;
    sl_window_narrow(&scan->window);
    sl_streaming_call_note_progress(&scan->call);
    sl_error err;
    settle(scan, scan->ops->complete(scan, &err), &err);
}

static void on_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    sl_scan *scan = context;
    sl_window_narrow(&scan->window);
    if (status != NULL && sl_spanner_classify(status) == SL_SPANNER_READ_TOO_OLD)
        settle(scan, scan->ops->too_old(scan, err), err);
    else if (status != NULL && scan->ops->refused != NULL)
        settle(scan, scan->ops->refused(scan, err), err);
    else
        settle(scan, err->status, err);
}

static char *on_retrying(void *context, const char *reason) {
    sl_scan *scan = context;
    sl_window_give_back(&scan->window);
    return sl_format("%s: %s; reading on", scan->title, reason);
}

static const sl_streaming_call_ops call_ops = {
    .admit = admit,
    .decoded = on_decoded,
    .completed = on_completed,
    .failed = on_failed,
    .retrying = on_retrying,
    .silence_reason = "nothing came within silence_timeout",
    .max_silence_doublings = 6,
};

sl_reader *sl_scanner_open(sl_scanner_setup setup, sl_loop *loop) {
    sl_scanner *scanner = sl_alloc(sizeof *scanner);
    scanner->setup = setup;
    scanner->calls = (sl_call_group){&call_ops,
                                     setup.client,
                                     loop,
                                     setup.log,
                                     setup.silence_timeout_ms,
                                     .warnings = &scanner->warnings};
    sl_channel_pool usual = {.endpoint = sl_spanner_endpoint(setup.client)};
    scanner->pools = sl_window_pools_make(usual, &scanner->has_advised);
    TAILQ_INIT(&scanner->scans);
    return (sl_reader *)scanner;
}

int64_t sl_scanner_tick(sl_reader *reader, int64_t now_ms) {
    sl_scanner *scanner = (sl_scanner *)reader;
    int64_t next_ms = SL_NEVER;
    for (sl_scan *scan = TAILQ_FIRST(&scanner->scans), *next; scan != NULL; scan = next) {
        next = TAILQ_NEXT(scan, link);
        sl_error err;
        if (!sl_streaming_call_poll(&scan->call, now_ms) ||
            sl_window_end_long_pause(&scan->window) ||
            settle(scan, scan->ops->begin(scan, &err), &err))
            next_ms = SL_MIN(next_ms, scan->call.due_ms);
    }
    return next_ms;
}
