/* Passes what is new in one partition's decoded records on to its partition output.
 * No I/O and no clock. Thread: its reader's. */
#pragma once

#include "model/source.h"
#include "spanner/stream/decoder.h"
#include "spanner/stream/partition_state.h"

typedef struct sl_dispatch {
    sl_partition_output *output;
    sl_partition_state state;
    sl_reading reading;     /* Its clock times are kept only with SL_NEED_READING. */
    sl_string_list awaited; /* The partitions that must catch up before a key range can move in. */
} sl_dispatch;

/* Its context is an sl_dispatch. */
extern const sl_stream_handler sl_dispatch_handler;

/* A stopped dispatch must be given no more records, and its partition is to be parked or drained.
 */
static inline bool sl_dispatch_has_stopped(const sl_dispatch *dispatch) {
    return dispatch->awaited.count > 0 || dispatch->state.phase == SL_STREAM_DRAINED;
}

void sl_dispatch_free(sl_dispatch *dispatch);
