/* Which partitions to read, from where, and when.
 *
 * A connector reads its stream once for all its sinks. Its read state is a checkpoint that starts
 * as what every sink covers, and gets each progress event as soon as that is queued for the sinks.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "checkpoint/checkpoint.h"

/* Past this many finished partitions, only those that can raise the low watermark are started.
 * Otherwise one lagging partition would let the state grow without end. */
enum { SL_FINISHED_CAP = 4096 };

/* A read state that covers only what all these settled checkpoints do. There must be at least one.
 * Of their copies, it has only the lowest gate and the snapshot's time. Owns: the caller. */
sl_checkpoint *sl_scheduler_intersect(const sl_checkpoint *const *checkpoints, size_t count);

typedef struct sl_scheduler_limits {
    sl_time end; /* Inclusive, or SL_TIME_MAX. */
    size_t finished_cap;
} sl_scheduler_limits;

typedef enum sl_scheduler_state {
    SL_SCHEDULER_READING,
    SL_SCHEDULER_COMPLETE, /* Everything up to the end has been read. */
    SL_SCHEDULER_STUCK,    /* Nothing is being read, and what is left waits for what never comes. */
} sl_scheduler_state;

typedef void sl_partition_starter(void *context, const sl_partition *partition);

/* Settles the read state, and calls `start` for each partition that may now be read: once, and
 * again each time that it has been parked. */
sl_scheduler_state sl_scheduler_advance(sl_checkpoint *read_state, sl_scheduler_limits limits,
                                        sl_partition_starter *start, void *context);

/* The unread or unfinished partition with the least position, one that is being read if possible.
 * NULL if everything up to `end` has been read. */
const sl_partition *sl_scheduler_slowest(const sl_checkpoint *read_state, sl_time end);
/* Whether a partition that is being read may go past a move-in from these sources. */
bool sl_scheduler_may_move_in(const sl_checkpoint *read_state, const char *token, sl_time time,
                              const sl_string_list *sources);
/* A source that the parked partition still waits for, or NULL. */
const char *sl_scheduler_awaited_source(const sl_checkpoint *read_state,
                                        const sl_partition *partition);
/* A parent that the partition still waits for, or NULL. */
const char *sl_scheduler_awaited_parent(const sl_checkpoint *read_state,
                                        const sl_partition *partition);
