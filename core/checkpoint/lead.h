/* In commit order, how far one partition may be read ahead of the others.
 *
 * A change waits until the slowest partition has passed it. If partitions were admitted first come,
 * first served, those that are hours ahead would fill the memory, and stop the very one that they
 * wait for. So each is read in steps of some bytes, and may begin a step only once the frontier has
 * reached the first change of its last one. The frontier is the earliest commit time that cannot be
 * delivered yet. A partition at the frontier can thus always go on, and no other has more than two
 * steps waiting. The steps of a partition that others wait for grow, and all shrink when memory is
 * short.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "base/text/timestamp.h"

enum { SL_LEAST_STEP_BYTES = 1 << 10, SL_LARGEST_STEP_BYTES = 32 << 10 };

typedef struct sl_lead {
    sl_time step_start; /* The commit time of this step's first change. */
    size_t step_bytes;
    size_t bytes; /* Read in this step. */
    bool has_waited;
} sl_lead;

typedef struct sl_lead_limits {
    sl_time frontier;
    /* Whether the changes that wait leave memory to spare. While they do, steps may grow, and a
     * partition within `usual_lead` of the frontier never waits. That keeps a busy partition of a
     * live stream from stopping for each heartbeat of a quiet one. */
    bool has_room;
    sl_time usual_lead;
} sl_lead_limits;

static inline sl_lead sl_lead_make(void) {
    return (sl_lead){.step_bytes = SL_LEAST_STEP_BYTES};
}

/* The partition has given changes of this size. */
static inline void sl_lead_add(sl_lead *lead, sl_time commit_time, size_t bytes) {
    if (lead->bytes == 0)
        lead->step_start = commit_time;
    lead->bytes += bytes;
}

static inline bool sl_lead_is_within_step(const sl_lead *lead) {
    return lead->bytes < lead->step_bytes;
}

/* For a partition at the end of a step: whether it may go on from `position`. If so, that begins
 * the next step. */
bool sl_lead_begin_step(sl_lead *lead, sl_time position, sl_lead_limits limits);

/* Lets a partition that waits begin its next step all the same. This is for the earliest of them,
 * while there is room and the frontier stands still: a partition that has run out of changes says
 * so only after a heartbeat, and those waits should overlap. */
static inline void sl_lead_excuse(sl_lead *lead) {
    lead->step_start = 0;
    lead->has_waited = false;
}
