/* When a loop sleeps instead of waiting on its sockets.
 *
 * Below saturation, waking up for a message costs ten times as much as the message. So a loop with
 * nothing to do delays its next poll, and then finds several messages at once. But no connection
 * brings more than its window during a delay, so delays are suspended while any comes near that. No
 * I/O and no clock. Thread: the loop's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum {
    SL_POLL_DELAY_MS = 5,
    /* How long a busy connection suspends delays. One with a longer round trip hardly notices a
       delay, and a single burst must not suspend them for long. */
    SL_POLL_DELAY_SUSPENSION_MS = 25,
};

/* What one connection has received lately. Start with {.heavy_bytes = ...}. */
typedef struct sl_inflow {
    size_t heavy_bytes; /* This much within one delay's time suspends delays. */
    size_t bytes;
    int64_t until_ms; /* When that count starts again. */
} sl_inflow;

/* One for each loop. Start with a zeroed one. */
typedef struct sl_poll_delay {
    size_t urgent_calls;
    int64_t none_until_ms;
    int64_t received_ms; /* When the last messages were taken. */
} sl_poll_delay;

static inline void sl_poll_delay_suspend(sl_poll_delay *delay, int64_t now_ms) {
    delay->none_until_ms = now_ms + SL_POLL_DELAY_SUSPENSION_MS;
}

static inline void sl_poll_delay_count(sl_poll_delay *delay, sl_inflow *inflow, size_t bytes,
                                       int64_t now_ms) {
    if (now_ms >= inflow->until_ms) {
        inflow->until_ms = now_ms + SL_POLL_DELAY_MS;
        inflow->bytes = 0;
    }
    inflow->bytes += bytes;
    if (inflow->bytes >= inflow->heavy_bytes)
        sl_poll_delay_suspend(delay, now_ms);
    delay->received_ms = now_ms;
}

/* For how long a loop that has nothing ready should sleep. Not positive for not at all. */
static inline int64_t sl_poll_delay_ms(const sl_poll_delay *delay, int64_t now_ms,
                                       int64_t deadline_ms) {
    if (delay->urgent_calls > 0 || now_ms < delay->none_until_ms)
        return 0;
    return SL_MIN(delay->received_ms + SL_POLL_DELAY_MS, deadline_ms) - now_ms;
}
