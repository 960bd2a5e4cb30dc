/* Gives the calls of one partition or scan the flow-control window that they need.
 *
 * A window belongs to a connection, and gRPC has two kinds: the usual one of 64 KiB, and a wide one
 * that it sizes to the link and may fill. A hot read gets a wide window if the worker's budget has
 * room, and otherwise a connection that fewer calls share. Either way its call ends, and its owner
 * makes the next from where it stands. Thread: one reader thread. */
#pragma once

#include "model/source.h"
#include "spanner/client/streaming_call.h"
#include "spanner/flow/hot_partition.h"

/* The connections of one reader. */
typedef struct sl_window_pools {
    sl_channel_pool usual, wide;
    int64_t busy_until_ms;    /* The latest of its reads'. */
    atomic_bool *has_advised; /* Whether the log has said that there was no room for a window. */
} sl_window_pools;

/* Both pools are like `usual`. `has_advised` must outlive them. */
sl_window_pools sl_window_pools_make(sl_channel_pool usual, atomic_bool *has_advised);
void sl_window_pools_free(sl_window_pools *pools);

/* Set the first four, which must outlive it, and make the call on the usual pool. What it has set
 * aside goes back with the output's last call. */
typedef struct sl_window {
    sl_window_pools *pools;
    sl_streaming_call *call;
    sl_partition_output *output;
    const char *title; /* For the log. */

    uint64_t received_bytes;            /* By the present call. */
    int64_t paused_ms, paused_since_ms; /* As in sl_traffic; and when the last pause began. */
    sl_hot_partition hot;
    bool has_yielded; /* It has had its turn, and must prove hot by itself to get another. */
} sl_window;

/* Before each call starts. */
static inline void sl_window_begin_call(sl_window *window) {
    window->received_bytes = 0;
    window->hot.due_ms = 0;
}

/* For a read that is too short to prove hot by itself: if others of its reader lately were, its
 * idle call is given a wide window. */
void sl_window_follow_others(sl_window *window);
/* For a call that is idle: gives a wide window back, and the memory that the read holds. */
void sl_window_give_back(sl_window *window);
/* Ends the call first. */
void sl_window_narrow(sl_window *window);

/* Counts a decoded message. True if the window should now be reviewed. */
static inline bool sl_window_count(sl_window *window, size_t message_bytes, int64_t now_ms) {
    window->received_bytes += message_bytes;
    return now_ms >= window->hot.due_ms;
}

/* `lag_ms` is how far the read is behind the database. True if the call has been ended. */
bool sl_window_review(sl_window *window, int64_t lag_ms, int64_t now_ms);

/* The output has refused a message. A wide window's call then becomes due after a while. */
void sl_window_pause(sl_window *window);
/* For a call that is due. If that is because it is paused, narrows its window and returns true, so
 * that a stalled sink keeps neither the memory nor the turn from others. It stays paused. */
bool sl_window_end_long_pause(sl_window *window);
/* Decodes the refused message. False if the call has been ended meanwhile. */
SL_MUST_USE bool sl_window_resume(sl_window *window);
