/* Runs jobs that mostly wait side by side, on threads that last for one call. */
#pragma once

#include "base/error.h"

enum { SL_PARALLEL_THREADS = 16 };

/* Thread: any. */
typedef sl_status sl_parallel_job(void *state, size_t index, sl_error *err);

/* Calls `job` for each index below `count`, with 1 to SL_PARALLEL_THREADS at a time. The caller's
 * thread is one of them, and the others get the name. After a failure it starts no more jobs, and
 * gives that failure. */
SL_MUST_USE sl_status sl_parallel_run(const char *thread_name, size_t threads, size_t count,
                                      sl_parallel_job *job, void *state, sl_error *err);
