/* Finishes what a staged sink has committed and not yet shown, for a task that is not going to run.
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Whether the task's last run was cut off with such output. */
bool sl_staged_output_exists(const sl_connector_config *config, sl_store *store);
/* Claims the task, and finishes all its sinks. */
SL_MUST_USE sl_status sl_staged_output_finish(const sl_connector_config *config, sl_store *store,
                                              sl_task_events *task_events, sl_error *err);
/* One sink of a startup that has made its sinks, under a new epoch. It does nothing if there are
 * none. Otherwise it brings the startup's note and stored header up to date too. */
SL_MUST_USE sl_status sl_staged_output_finish_sink(sl_startup *startup, size_t index,
                                                   sl_error *err);
