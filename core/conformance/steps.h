/* Kills a child process just before a chosen system call, so that a check can try each state that
 * one call into a plugin passes through, however briefly. A step is any system call but those that
 * are known to change nothing outside the process, such as read, poll and futex. */
#pragma once

#include "base/error.h"

/* Whose steps are counted. Each has a count of its own, so that its steps keep their numbers
 * whatever the others do meanwhile. */
enum {
    SL_STEPS_OF_CALLER,
    SL_STEPS_OF_NEW_THREADS, /* All that start later, together. */
    SL_STEPS_OF_FIRST_OTHER, /* From here on, each other thread, in the order of their starts. */
};

typedef struct sl_step {
    uint32_t thread; /* As above. */
    uint32_t number; /* From 1. */
} sl_step;

/* Counts from now on, for the rest of the process. Sets *thread_count to one more than the last
 * sl_step.thread that has a meaning. Fails if the system does not allow it.
 * Thread: one of a child's but its main thread, once. */
SL_MUST_USE sl_status sl_steps_die_before(sl_step step, uint32_t *thread_count, sl_error *err);
