/* A connector's assignment is the count of tasks and the set of sinks in its stored checkpoints.
 *
 * A task may run only if that matches its configuration. Otherwise task 0 rescales: it bars the
 * others from starting, fences them, joins all that they have committed, and stores the result for
 * the new tasks in one commit, under a higher assignment epoch. A first start with several tasks
 * goes the same way, so `start` is resolved once. So does each change to a snapshot or backfill
 * that copy_planning.h makes.
 *
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Claims the startup's task, and returns once the checkpoints have the configured assignment.
 * Owns: the caller releases startup->store, on failure too. */
SL_MUST_USE sl_status sl_task_assignment_enter(sl_startup *startup, sl_store *store, sl_error *err);

/* After sl_startup_save: SL_RETRY if a sink has brought back a checkpoint for another task count.
 */
SL_MUST_USE sl_status sl_task_assignment_confirm(const sl_startup *startup, sl_error *err);

/* After sl_startup_read_store: the assignment epoch, or 0 unless the checkpoints match the
 * configuration. */
uint64_t sl_task_assignment_epoch(const sl_startup *startup);
/* The highest stored assignment epoch, whether or not its checkpoint matches. */
uint64_t sl_task_assignment_latest_epoch(const sl_startup *startup);
