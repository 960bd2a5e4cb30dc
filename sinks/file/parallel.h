/* Runs jobs that mostly wait side by side, on threads that last for one call. */
#pragma once

#include "base/error.h"

enum { PARALLEL_THREADS = 16 };

/* Thread: any. */
typedef sl_status parallel_job(void *state, size_t index, sl_error *err);

/* Calls `job` for each index below `count`. After a failure it starts no more, and gives that. */
SL_MUST_USE sl_status parallel_run(size_t count, parallel_job *job, void *state, sl_error *err);
/* The same, with 1 to PARALLEL_THREADS jobs at a time. */
SL_MUST_USE sl_status parallel_run_on(size_t threads, size_t count, parallel_job *job, void *state,
                                      sl_error *err);
