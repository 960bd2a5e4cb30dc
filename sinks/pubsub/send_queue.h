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
    SEND_QUEUE_FULL_BYTES = 48 << 20,
    SEND_QUEUE_SPARE_BYTES = 16 << 20, /* Of empty batches, kept to be filled again. */
    /* Events can have a line for each of any number of keys, and each turn looks at every line. */
    SEND_QUEUE_EVENT_LINES = 1024,
};

typedef enum line_state {
    LINE_WAITING,
    LINE_SENDING,
    LINE_BLOCKED, /* By an invalid message, until the host has taken it back. */
} line_state;

typedef struct send_queue_line {
    uint64_t id; /* The topic's index and the key. */
    const pubsub_topic *topic;
    publish_batch *first, *last;
    line_state state;
    int64_t sent_ms; /* When its latest request started. */

    /* About the failures since Pub/Sub last published or refused a request. */
    sl_backoff backoff;
    int64_t failing_since_ms, retry_ms;
    bool token_renewed;
    char *objection;  /* LINE_BLOCKED: what Pub/Sub said. */
    bool lacks_topic; /* LINE_BLOCKED: it said that the topic does not exist. */
} send_queue_line;

/* Start with the first three members. Owns: its lines and their batches. */
typedef struct send_queue {
    int64_t publish_interval_ms, retry_timeout_ms;
    size_t max_busy_lines; /* It is full once so many have messages. 0 for no limit. */
    bool hurried;          /* Someone waits for the lines to drain, so they ignore the interval. */
    bool reschedule;       /* A line may be due sooner than send_queue_take_due said. */

    SL_VECTOR(send_queue_line *) lines;
    sl_map lines_by_id;
    size_t cursor; /* Lines take turns when not all can send. */
    size_t busy_lines, blocked_lines;
    size_t failing_lines; /* Those that are retrying a request. */
    publish_batch *spares;
    size_t held_bytes, spare_bytes;
} send_queue;

/* The message must fit a request. */
void send_queue_add(send_queue *queue, const pubsub_message *message);

static inline bool send_queue_is_full(const send_queue *queue) {
    return queue->held_bytes >= SEND_QUEUE_FULL_BYTES ||
           (queue->max_busy_lines > 0 && queue->busy_lines >= queue->max_busy_lines);
}

static inline bool send_queue_is_empty(const send_queue *queue) {
    return queue->held_bytes == 0;
}

typedef struct send_queue_request {
    send_queue_line *line;
    publish_batch_offer offer;
} send_queue_request;

/* Gives up to `limit` requests to send now, and their number. Each stays valid and unchanged until
 * it is settled. *next_ms is when to ask again if none is settled or rescheduled before. */
size_t send_queue_take_due(send_queue *queue, int64_t now_ms, send_queue_request *due, size_t limit,
                           int64_t *next_ms);
/* Takes the end of a line's request. False if the sink must give up with this status. */
SL_MUST_USE bool send_queue_settle(send_queue *queue, send_queue_line *line,
                                   const sl_rpc_status *status, int64_t now_ms);

/* A line in LINE_BLOCKED, or NULL. It and its first batch stay as they are until it is unblocked.
 */
send_queue_line *send_queue_find_blocked(const send_queue *queue);
/* Drops the invalid message. */
void send_queue_unblock(send_queue *queue, send_queue_line *line);

void send_queue_free(send_queue *queue);
