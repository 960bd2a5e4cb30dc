/* How other threads get a connector's attention: a stop, a failure, or news of the lineage.
 * Thread: any; only the connector's own thread waits. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/os/thread.h"

typedef struct sl_signals {
    atomic_bool stopping;
    _Atomic int64_t closing_ms; /* Since when the run is to end, for a stop or not; or SL_NEVER. */

    sl_monitor monitor; /* Guards the rest. */
    bool nudged;
    sl_error failure; /* Its status is SL_OK while there is none. */
} sl_signals;

void sl_signals_init(sl_signals *signals);
void sl_signals_destroy(sl_signals *signals);

void sl_signals_stop(sl_signals *signals);
void sl_signals_nudge(sl_signals *signals);
/* Keeps the first failure, unless a later one is fatal and it is not. */
void sl_signals_fail(sl_signals *signals, const sl_error *err);

/* Returns at the deadline, or once there has been a signal since it last returned. */
void sl_signals_wait(sl_signals *signals, int64_t deadline_ms);
/* Gives the failure, if there is one, and forgets it. */
SL_MUST_USE sl_status sl_signals_take_failure(sl_signals *signals, sl_error *err);

/* Says that the current run is to end, or with false that it has. A stop is not undone. */
void sl_signals_set_closing(sl_signals *signals, bool closing);
/* Whether the run has been closing for at least `ms`. */
bool sl_signals_closing_for(const sl_signals *signals, int64_t ms);
