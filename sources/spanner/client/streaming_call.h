/* A Spanner query or read whose rows are streamed, and which is made again when it breaks.
 *
 * This module paces the starts, decodes each message into rows, gives up on a call that has gone
 * silent, backs off, and logs and reports the retry. The call's owner (a partition's read, a scan
 * or a look-up) supplies each attempt's statement, since only it knows where to resume, and asks
 * for each message, so that a slow sink slows the server.
 *
 *             start            await
 *     IDLE ----------> OPEN ----------> AWAITING
 *      ^                ^                 |  |
 *      |                +--- a message ---+  |
 *      +---- the end, a failure or silence --+
 *
 * Thread: the loop's. Nothing here blocks. */
#pragma once

#include "base/backoff.h"
#include "spanner/client/client.h"

/* What one kind of owner does with its calls. Each function is given the call's context, and
 * `decoded`, `completed` and `failed` may free the call. */
typedef struct sl_streaming_call_ops {
    /* Whether a message may be decoded now. After false, the call keeps the message until
     * sl_streaming_call_resume. NULL admits every message. */
    bool (*admit)(void *context);
    /* A message's rows have been handled. The owner awaits the next message, or ends the call. */
    void (*decoded)(void *context, size_t message_bytes);
    /* Spanner ended the call with OK, which does not prove that it sent every row. May be NULL. */
    void (*completed)(void *context);
    /* The call is over, and is not retried. `status` is NULL unless Spanner ended it. */
    void (*failed)(void *context, const sl_rpc_status *status, sl_error *err);
    /* The call broke, and will be made again. Returns the line to log, which the caller frees. If
     * this is NULL there are no retries, and `failed` gets an error with SL_RETRY instead. */
    char *(*retrying)(void *context, const char *reason);

    const char *silence_reason; /* What to say of a call that has gone silent. */
    /* The silence timeout doubles each time that it expires, up to this many times, so that a call
     * that is only slow gets through in the end. */
    unsigned max_silence_doublings;
    bool accepts_empty_reply; /* Otherwise OK without any metadata counts as a broken call. */
} sl_streaming_call_ops;

/* Keeps an outage from being logged as a warning once for each call. Start with a zeroed one.
 * Thread: any. */
typedef struct sl_retry_warnings {
    _Atomic int64_t next_ms;
    atomic_size_t breaks; /* Since the last warning. */
} sl_retry_warnings;

/* What the calls of one kind on one thread share. All that it points to outlives those calls. */
typedef struct sl_call_group {
    const sl_streaming_call_ops *ops;
    sl_spanner *client;
    sl_loop *loop;
    sl_log_scope log;
    int64_t silence_timeout_ms;
    sl_retry_warnings *warnings;
    /* Lowered whenever a call's timer is set. An owner of many calls raises it after polling them
     * all, and need not poll them again until then. */
    int64_t next_due_ms;
} sl_call_group;

typedef enum sl_streaming_call_state {
    SL_CALL_IDLE,     /* Between attempts. */
    SL_CALL_OPEN,     /* Started, with no message asked for. Silence is not held against it. */
    SL_CALL_AWAITING, /* A message has been asked for, and the watchdog is running. */
} sl_streaming_call_state;

/* Must not be moved once it has been started. */
typedef struct sl_streaming_call {
    sl_call_group *group;
    sl_channel_pool *channels; /* The owner may change this while the call is idle. */
    const sl_result_handler *rows;
    void *context; /* For `rows` and the group's ops. */

    sl_streaming_call_state state;
    int64_t due_ms;    /* When the watchdog next looks, or else when the owner wants to go on. */
    int64_t silent_ms; /* When the watchdog gives up. */
    sl_backoff backoff;
    unsigned silences; /* Attempts that the watchdog has ended since the last progress. */
    bool lost_session; /* The last attempt that Spanner failed had lost its session. */
    bool is_failing;   /* As in client/outage.h. */

    sl_call *rpc; /* NULL while idle. */
    sl_spanner_ticket ticket;
    sl_buffer unadmitted; /* The message that `admit` refused. */
    sl_result_set result;
} sl_streaming_call;

/* An idle call that is due at once. Owns: end it before freeing it. */
sl_streaming_call sl_streaming_call_make(sl_call_group *group, sl_channel_pool *channels,
                                         const sl_result_handler *rows, void *context);

/* Runs the watchdog. Returns true if the call is due and its owner should go on, by starting it if
 * it is idle. Only a call without `retrying` can fail here. */
bool sl_streaming_call_poll(sl_streaming_call *call, int64_t now_ms);
/* Sets when a call that awaits no message is next due. */
void sl_streaming_call_sleep(sl_streaming_call *call, int64_t until_ms);

/* Whether the channels' pacing lets an idle call start now. If not, it sleeps until it may. */
bool sl_streaming_call_may_start(sl_streaming_call *call);
/* Sends the request. While there is no session or token, sleeps briefly and returns false. */
SL_MUST_USE bool sl_streaming_call_start(sl_streaming_call *call, const sl_statement *statement);
/* Asks an open call for its next message. The silence timeout counts from `since_ms`. */
void sl_streaming_call_await(sl_streaming_call *call, int64_t since_ms);
/* Decodes the message that `admit` refused. */
void sl_streaming_call_resume(sl_streaming_call *call);

/* The owner has got further, so the back-off and the silence timeout return to their first values.
 * Rows that an earlier attempt gave are no progress: a call that is slow after them would then
 * never be given more time. */
static inline void sl_streaming_call_note_progress(sl_streaming_call *call) {
    call->silences = call->backoff.failures = 0;
}

/* Ends the attempt, logs why, and sleeps for the back-off or `least_delay_ms`, if that is longer.
 */
void sl_streaming_call_retry(sl_streaming_call *call, const char *reason, int64_t least_delay_ms);
/* Cancels the attempt, if there is one, and frees its memory. The call is then idle. */
void sl_streaming_call_end(sl_streaming_call *call);
