/* Runs jobs that mostly wait side by side, on threads that last for one call. */
#pragma once

#include "base/error.h"

enum { CREW_THREADS = 16 };

/* Thread: any. */
typedef sl_status crew_job(void *state, size_t index, sl_error *err);

/* Calls `job` for each index below `count`. After a failure it starts no more, and gives that. */
SL_MUST_USE sl_status crew_run(size_t count, crew_job *job, void *state, sl_error *err);
