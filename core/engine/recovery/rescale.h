/* Rewrites a connector's checkpoints for its configured tasks and sinks, as task_assignment.h
 * describes. It can be cut off at any point and done again. Thread: task 0's. */
#pragma once

#include "engine/recovery/startup.h"

/* `first` is task 0's, with its store claimed and read, and with task_events. */
SL_MUST_USE sl_status sl_rescale(sl_startup *first, sl_error *err);
