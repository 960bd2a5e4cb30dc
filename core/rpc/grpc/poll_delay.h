/* When a loop sleeps instead of waiting on its sockets.
 *
 * Below saturation, waking up for a message costs ten times as much as the message. So a loop that
 * has run dry takes a nap, and then finds several messages at once. But no connection brings more
 * than its window in a nap, so naps stop while any comes near that.
 * No I/O and no clock. Thread: the loop's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum {
    SL_NAP_MS = 5,
    /* A full window comes again after a round trip. One that is longer than this hardly notices a
     * nap, and a burst after some hiccup must not rule naps out for long. */
    SL_NAPLESS_MS = 25,
};

/* One connection's. Start with {.heavy_bytes = ...}. */
typedef struct sl_inflow {
    size_t heavy_bytes; /* So much in a nap's time rules naps out. */
    size_t bytes;
    int64_t until_ms; /* When that count starts again. */
} sl_inflow;

/* One loop's. Start with a zeroed one. */
typedef struct sl_naps {
    size_t hurried_calls;
    int64_t none_until_ms;
    int64_t received_ms; /* When the last messages were taken. */
} sl_naps;

static inline void sl_naps_count(sl_naps *naps, sl_inflow *inflow, size_t bytes, int64_t now_ms) {
    if (now_ms >= inflow->until_ms) {
        inflow->until_ms = now_ms + SL_NAP_MS;
        inflow->bytes = 0;
    }
    inflow->bytes += bytes;
    if (inflow->bytes >= inflow->heavy_bytes)
        naps->none_until_ms = now_ms + SL_NAPLESS_MS;
    naps->received_ms = now_ms;
}

/* For how long a loop that has nothing ready should sleep. Not positive for not at all. */
static inline int64_t sl_naps_length_ms(const sl_naps *naps, int64_t now_ms, int64_t deadline_ms) {
    if (naps->hurried_calls > 0 || now_ms < naps->none_until_ms)
        return 0;
    return SL_MIN(naps->received_ms + SL_NAP_MS, deadline_ms) - now_ms;
}
