/* Which chunks to read, and at what time, for the copies that a run's sinks have pending.
 * copies.h has the rules that it keeps.
 *
 * Each table is read once for all the sinks that lack part of it. One chunk runs ahead through the
 * keys alone and cuts the table into ranges, which are then read in parallel. Counting keys needs
 * no arithmetic on them, so it cuts any primary key evenly. None of this is stored: a sink's
 * checkpoint only learns which rows it has been sent.
 *
 * The work goes in rounds, each at one time T:
 *
 *                 every partition has passed T
 *   +---------+ --------------------------------> +---------+  nothing is left  +------+
 *   | WAITING |                                   | READING | ----------------> | OVER |
 *   +---------+ <-------------------------------- +---------+                   +------+
 *                 a backfill's round has ended:        |                            ^
 *                 the gate rises to a later T          +----------------------------+
 *                                                   a snapshot's round has ended, and the
 *                                                   next one needs a new run
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "checkpoint/checkpoint.h"

typedef struct sl_copier sl_copier;

typedef struct sl_copier_limits {
    size_t parallelism;     /* Chunks at once. */
    sl_time heartbeat;      /* How far an idle partition's position may lag. */
    sl_time snapshot_round; /* How long a snapshot may read at one time. */
} sl_copier_limits;

/* From each sink's checkpoint as the run begins. NULL if there is nothing to do. Owns: the caller.
 */
sl_copier *sl_copier_new(const sl_checkpoint *const *checkpoints, size_t count,
                         sl_copier_limits limits);
/* Frees its chunks too, so no reader may have one. Accepts NULL. */
void sl_copier_free(sl_copier *copier);

/* A table that has been read to its end, or has gone. */
typedef struct sl_finished_table {
    const char *table; /* Valid while the copier is. */
    bool is_dropped;
} sl_finished_table;

/* What a step calls for, in this order. A zeroed one is empty. */
typedef struct sl_copier_orders {
    sl_progress_events events;    /* To be queued for the sinks. */
    sl_time gate;                 /* If not 0, the sinks' gates are to rise to this. */
    SL_VECTOR(sl_chunk *) chunks; /* To be read. The copier still owns them. */
    SL_VECTOR(sl_finished_table) finished;
} sl_copier_orders;

void sl_copier_orders_free(sl_copier_orders *orders);

/* Takes back the chunks that have been returned, and fills empty orders. `now` is by the source's
 * clock, and the read state is settled. */
void sl_copier_step(sl_copier *copier, const sl_checkpoint *read_state, sl_time now,
                    sl_copier_orders *orders);

bool sl_copier_is_over(const sl_copier *copier);

/* What it is doing. The texts are valid until the next step. */
typedef struct sl_copier_view {
    const char *table;    /* The first that is unfinished, or NULL. */
    const char *obstacle; /* Why that table cannot be read for now, or NULL. */
    sl_time awaited;      /* The time that the stream has yet to pass, or 0. */
    uint64_t rows;        /* Of that table, in the chunks that have been returned. */
} sl_copier_view;

sl_copier_view sl_copier_look(const sl_copier *copier);
