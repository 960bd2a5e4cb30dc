/* The layout of a connector: its tasks and sinks, as its stored checkpoints have them.
 *
 * A task may run only in the layout that it is configured for. Where that is not the stored one,
 * task 0 rescales: it bars the others from starting, fences them, joins all that they have
 * committed, and deals that out to the new tasks in one commit, as a new deal. A first
 * start with several tasks is the same, so `start` is resolved once.
 *
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Claims the task, and returns once its checkpoints are in the configured layout. Owns: the caller
 * releases *claimed, on failure too. */
SL_MUST_USE sl_status sl_task_assignment_enter(const sl_connector_config *config, sl_store *store,
                                               sl_task_events *task_events, sl_store **claimed,
                                               sl_error *err);

/* After sl_startup_save: SL_RETRY if a sink has brought back a checkpoint of another layout. */
SL_MUST_USE sl_status sl_task_assignment_confirm(const sl_startup *startup, sl_error *err);

/* After sl_startup_read_store: the deal of a task that is in the configured layout, or else 0. */
uint64_t sl_task_assignment_epoch(const sl_startup *startup);
/* In any layout. */
uint64_t sl_task_assignment_latest_epoch(const sl_startup *startup);
