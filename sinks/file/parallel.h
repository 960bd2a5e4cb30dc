/* The file sink's jobs that run side by side. See base/os/parallel.h. */
#pragma once

#include "base/os/parallel.h"

SL_MUST_USE static inline sl_status
parallel_run_on(size_t threads, size_t count, sl_parallel_job *job, void *state, sl_error *err) {
    return sl_parallel_run("sl-files", threads, count, job, state, err);
}

/* For jobs that mostly wait. */
SL_MUST_USE static inline sl_status parallel_run(size_t count, sl_parallel_job *job, void *state,
                                                 sl_error *err) {
    return parallel_run_on(SL_PARALLEL_THREADS, count, job, state, err);
}
