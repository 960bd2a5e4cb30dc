/* Passes what is new in one partition's decoded records on to its feed.
 * No I/O and no clock. Thread: its reader's. */
#pragma once

#include "model/source.h"
#include "spanner/stream/decoder.h"
#include "spanner/stream/partition_state.h"

typedef struct sl_relay {
    sl_feed *feed;
    sl_progress progress;
    sl_reading reading;     /* Its clock times are kept only with SL_NEED_READING. */
    sl_string_list awaited; /* The sources of the move-in that it has stopped at. */
} sl_relay;

/* Its context is an sl_relay. */
extern const sl_stream_handler sl_relay_handler;

/* If so, it must be given no more records, and the feed is to be parked or drained. */
static inline bool sl_relay_has_stopped(const sl_relay *relay) {
    return relay->awaited.count > 0 || relay->progress.is_drained;
}

void sl_relay_free(sl_relay *relay);
