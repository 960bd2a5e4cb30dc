/* The messages that Pub/Sub has not acknowledged, and which to send when.
 *
 * Messages wait in lines, one for each topic and key that has any. A line has at most one request
 * in flight, and nothing passes its front until that is published or refused; lines never wait for
 * each other. A line that has just sent waits for the publish interval, so a lone message goes out
 * at once and a stream of them in large requests.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "base/backoff.h"
#include "error_class.h"
#include "publish_batch.h"

enum {
    OUTBOX_FULL_BYTES = 48 << 20,
    OUTBOX_SPARE_BYTES = 16 << 20, /* Of empty bundles, kept to be filled again. */
};

typedef enum line_state {
    LINE_WAITING,
    LINE_SENDING,
    LINE_BLOCKED, /* By an invalid message, until the host has taken it back. */
} line_state;

typedef struct outbox_line {
    uint64_t id; /* The topic's index and the key. */
    const pubsub_topic *topic;
    message_bundle *first, *last;
    line_state state;
    int64_t sent_ms; /* When its latest request started. */

    /* About the failures since Pub/Sub last answered for good. */
    sl_backoff backoff;
    int64_t failing_since_ms, retry_ms;
    bool token_renewed;
    char *objection; /* LINE_BLOCKED: what Pub/Sub said. */
} outbox_line;

/* Start with the first two members. Owns: its lines and their bundles. */
typedef struct message_outbox {
    int64_t publish_interval_ms, retry_timeout_ms;
    bool hurried;    /* Someone waits for the lines to drain, so they ignore the interval. */
    bool reschedule; /* A line may be due sooner than outbox_take_due said. */

    SL_VECTOR(outbox_line *) lines;
    sl_map lines_by_id;
    size_t cursor; /* Lines take turns when not all can send. */
    size_t blocked_lines;
    message_bundle *spares;
    size_t held_bytes, spare_bytes;
} message_outbox;

/* The message must fit a request. */
void outbox_add(message_outbox *outbox, const pubsub_message *message);

static inline bool outbox_is_full(const message_outbox *outbox) {
    return outbox->held_bytes >= OUTBOX_FULL_BYTES;
}

static inline bool outbox_is_empty(const message_outbox *outbox) {
    return outbox->held_bytes == 0;
}

typedef struct outbox_request {
    outbox_line *line;
    bundle_offer offer;
} outbox_request;

/* Gives up to `limit` requests to send now, and their number. Each stays valid and unchanged until
 * it is settled. *next_ms is when to ask again if none is settled or rescheduled before. */
size_t outbox_take_due(message_outbox *outbox, int64_t now_ms, outbox_request *due, size_t limit,
                       int64_t *next_ms);
/* Takes the end of a line's request. False if the sink must give up with this status. */
SL_MUST_USE bool outbox_settle(message_outbox *outbox, outbox_line *line,
                               const sl_rpc_status *status, int64_t now_ms);

/* A line in LINE_BLOCKED, or NULL. It and its first bundle stay as they are until it is unblocked.
 */
outbox_line *outbox_find_blocked(const message_outbox *outbox);
/* Drops the invalid message. */
void outbox_unblock(message_outbox *outbox, outbox_line *line);

void outbox_free(message_outbox *outbox);
