#include "base/os/parallel.h"

#include <stdatomic.h>

#include "base/os/thread.h"

typedef struct job_runner {
    size_t count;
    sl_parallel_job *job;
    void *state;
    atomic_size_t next;
    atomic_bool has_failed;
    sl_error *err; /* Filled by whoever sets has_failed. */
} job_runner;

static void *work(void *argument) {
    job_runner *self = argument;
    sl_error err;
    for (size_t index; !atomic_load(&self->has_failed) &&
                       (index = atomic_fetch_add(&self->next, 1)) < self->count;)
        if (self->job(self->state, index, &err) != SL_OK &&
            !atomic_exchange(&self->has_failed, true))
            *self->err = err;
    return NULL;
}

sl_status sl_parallel_run(const char *thread_name, size_t threads, size_t count,
                          sl_parallel_job *job, void *state, sl_error *err) {
    SL_ASSERT(threads > 0 && threads <= SL_PARALLEL_THREADS);
    job_runner self = {.count = count, .job = job, .state = state, .err = err};
    pthread_t others[SL_PARALLEL_THREADS - 1];
    size_t other_count = count > 0 ? SL_MIN(count, threads) - 1 : 0;
    for (size_t i = 0; i < other_count; i++)
        others[i] = sl_thread_start(thread_name, work, &self);
    work(&self);
    for (size_t i = 0; i < other_count; i++)
        pthread_join(others[i], NULL);
    return atomic_load(&self.has_failed) ? sl_failure(err->status) : SL_OK;
}
