/* Brings a connector's checkpoints into the configured layout; see
 * engine/recovery/task_assignment.h. It can be cut off at any point and done again. Thread: task
 * 0's. */
#pragma once

#include "engine/recovery/startup.h"

/* `first` is task 0's, with its store claimed and read, and with signals. */
SL_MUST_USE sl_status sl_rescale(sl_startup *first, sl_error *err);
