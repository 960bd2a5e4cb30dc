/* Takes a run through the steps of engine/recovery, in their order, until its source and sinks are
 * open and its checkpoints are stored. Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Claims the task in `store`, and logs where the run starts. Owns: the caller undoes it, on failure
 * too. */
SL_MUST_USE sl_status sl_opening_run(sl_startup *startup, sl_store *store, sl_error *err);
/* Closes the source and the sinks, and releases the claim. */
void sl_opening_undo(sl_startup *startup);

/* The connector's last commit time, as far as it is known yet; or SL_TIME_MAX. */
sl_time sl_opening_find_end(const sl_startup *startup);
