/* Kills a child process just before a chosen system call, so that a check can try each state that
 * one call into a plugin passes through, however briefly. A step is any system call but those that
 * are known to change nothing outside the process, such as read, poll and futex. */
#pragma once

#include "base/error.h"

typedef struct sl_step {
    uint32_t number; /* From 1. */
    /* Counts the steps of all other threads, and not the caller's. The two are counted apart so
     * that the caller's keep their numbers whatever goes on in the background. */
    bool is_in_background;
} sl_step;

/* Counts from now on, for the rest of the process. Fails if the system does not allow it.
 * Thread: one of a child's, once. */
SL_MUST_USE sl_status sl_steps_die_before(sl_step step, sl_error *err);
