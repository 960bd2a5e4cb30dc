/* Runs scans on one reader thread: it ties each one's streaming
 * call to its partition output. What a scan asks for, and what it makes of the rows, is up to its
 * sl_scan_ops. Thread: one reader thread. Nothing here blocks. */
#pragma once

#include <sys/queue.h>

#include "model/source.h"
#include "spanner/flow/window.h"

typedef struct sl_scan sl_scan;
typedef struct sl_scanner sl_scanner;

/* An error from any of these fails the scan. */
typedef struct sl_scan_ops {
    /* Calls one of sl_scan_call, sl_scan_sleep and sl_scan_leave. */
    sl_status (*begin)(sl_scan *scan, sl_error *err);
    sl_result_handler
        result; /* Its context is the scan. It notes each new row as progress of `call`. */
    /* The call gave all its rows. `begin` follows, unless this sleeps or leaves. */
    sl_status (*complete)(sl_scan *scan, sl_error *err);
    /* The call's timestamp is past version retention. On SL_OK, `begin` follows. */
    sl_status (*too_old)(sl_scan *scan, sl_error *err);
    void (*destroy)(sl_scan *scan);
    /* Asked after each message. After true, the call is cut short and `begin` follows. May be NULL.
     */
    bool (*has_had_enough)(sl_scan *scan);
    /* Spanner has refused the call for another lasting reason, which *err gives. On SL_OK, `begin`
     * follows. If this is NULL, the scan fails. */
    sl_status (*refused)(sl_scan *scan, sl_error *err);
} sl_scan_ops;

/* The first member of a scan of any kind. Set the first three, and leave the rest zero. */
struct sl_scan {
    const sl_scan_ops *ops;
    sl_partition_output *output;
    const char *title; /* For messages. It shows no key. */

    sl_scanner *scanner;
    TAILQ_ENTRY(sl_scan) link;
    bool has_left;
    sl_streaming_call call;
    sl_window window;
};

/* All that it points to outlives the scanner. */
typedef struct sl_scanner_setup {
    sl_spanner *client;
    sl_log_scope log;
    int64_t silence_timeout_ms;
    void *owner;
} sl_scanner_setup;

/* These four have the signatures that sl_reader_ops needs. */
sl_reader *sl_scanner_open(sl_scanner_setup setup, sl_loop *loop);
void sl_scanner_resume(sl_read *read);
int64_t sl_scanner_tick(sl_reader *reader, int64_t now_ms);
void sl_scanner_close(sl_reader *reader);

void *sl_scanner_owner(sl_reader *reader);
/* Owns: takes the scan. */
sl_read *sl_scanner_add(sl_reader *reader, sl_scan *scan);

void sl_scan_call(sl_scan *scan, const sl_statement *statement);
/* From `complete`, for a call that turns out to have been cut off: `begin` follows after a pause.
 */
void sl_scan_retry(sl_scan *scan, const char *reason);
void sl_scan_sleep(sl_scan *scan, int64_t until_ms);
/* The scan has made its last call to the partition output, and is to be freed. */
void sl_scan_leave(sl_scan *scan);
