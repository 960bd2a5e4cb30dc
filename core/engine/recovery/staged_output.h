/* Finishes what a staged sink has committed and not yet shown, for a task that is not going to run.
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Whether the task's last run was cut off with such output. If the store cannot be read, it may
 * have been: sl_staged_output_finish then reads again, and reports the failure. */
bool sl_staged_output_may_exist(const sl_connector_config *config, sl_store *store);
/* Claims the task, and finishes all its sinks. */
SL_MUST_USE sl_status sl_staged_output_finish(const sl_connector_config *config, sl_store *store,
                                              sl_task_events *task_events, sl_error *err);
/* Finishes one sink's staged output, if it has any, and updates the startup's note and stored
 * header. The startup must have made its sinks under a new epoch. */
SL_MUST_USE sl_status sl_staged_output_finish_sink(sl_startup *startup, size_t index,
                                                   sl_error *err);
