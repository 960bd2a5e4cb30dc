/* How other threads get a task's attention: for a stop, a failure, or a partition that may start.
 * Thread: any; only the task's own thread waits. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/os/thread.h"

typedef struct sl_task_events {
    atomic_bool stopping;
    _Atomic int64_t closing_ms; /* Since when the run is to end, for a stop or not; or SL_NEVER. */

    sl_monitor monitor; /* Guards the rest. */
    bool nudged;
    sl_error failure; /* Its status is SL_OK while there is none. */
} sl_task_events;

void sl_task_events_init(sl_task_events *task_events);
void sl_task_events_destroy(sl_task_events *task_events);

void sl_task_events_stop(sl_task_events *task_events);
void sl_task_events_nudge(sl_task_events *task_events);
/* Keeps the first failure, unless a later one is fatal and it is not. */
void sl_task_events_fail(sl_task_events *task_events, const sl_error *err);

/* Returns at the deadline, or once there has been a nudge, stop or failure since it last returned.
 */
void sl_task_events_wait(sl_task_events *task_events, int64_t deadline_ms);
/* Gives the failure, if there is one, and forgets it. */
SL_MUST_USE sl_status sl_task_events_take_failure(sl_task_events *task_events, sl_error *err);

/* Says that the current run is to end, or with false that it has. A stop is not undone. */
void sl_task_events_set_closing(sl_task_events *task_events, bool closing);
/* Whether the run has been closing for at least `ms`. */
bool sl_task_events_closing_for(const sl_task_events *task_events, int64_t ms);
