/* A connector's share of worker.memory. It is checked before a message is decoded, so it can be
 * passed by one message's records on each thread, and by the one row that holds the overdraft.
 * Thread: any, without locks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"
#include "engine/queue/worker_budget.h"

/* This much in the queue keeps a sink busy, and more would only wait here instead of in Spanner.
 * The rest of the budget is for large rows, look-ups and wide windows. */
enum { SL_MAX_QUEUED_BYTES = 4 << 20 };

/* Start with {.worker = ...}, and update it. */
typedef struct sl_budget {
    sl_worker_budget *worker;
    size_t reported; /* Its part of what the worker counts as used. */
    atomic_size_t limit;
    atomic_size_t queued;    /* Batches that some sink runner has yet to pass. */
    atomic_size_t held;      /* Half-received rows. */
    atomic_size_t aside;     /* What the worker's wide windows take of the limit. */
    atomic_size_t gated;     /* Changes that wait behind the sinks' gates, also on disk. */
    atomic_bool overdrawing; /* Some share has the overdraft. */
    size_t ordered_sinks;    /* How many have commit order. */
} sl_budget;

/* One partition's part in a budget. A zeroed one holds nothing. Thread: its partition's. */
typedef struct sl_budget_share {
    size_t held;
    sl_window_grant window;
    bool has_overdraft;
    bool is_awaited; /* In commit order, it is at the frontier. Its user sets this. */
} sl_budget_share;

/* A quarter is for the gates. Past that, a backfill lets only the partitions go on that have yet
 * to reach its gate, and commit order uses the disk. */
static inline size_t sl_budget_gate_limit(const sl_budget *budget) {
    return atomic_load_explicit(&budget->limit, memory_order_relaxed) / 4;
}

static inline bool sl_budget_gate_is_full(const sl_budget *budget) {
    return atomic_load_explicit(&budget->gated, memory_order_relaxed) >
           sl_budget_gate_limit(budget);
}

/* Whether they are under half full, counting what is on its way to them. */
static inline bool sl_budget_gate_has_room(const sl_budget *budget) {
    return atomic_load_explicit(&budget->gated, memory_order_relaxed) +
               atomic_load_explicit(&budget->queued, memory_order_relaxed) <=
           sl_budget_gate_limit(budget) / 2;
}

/* No more than the gates' quarter counts, or they would stop the reads that they wait for. */
static inline size_t sl_budget_used(const sl_budget *budget) {
    size_t gated = atomic_load_explicit(&budget->gated, memory_order_relaxed);
    return atomic_load_explicit(&budget->queued, memory_order_relaxed) +
           atomic_load_explicit(&budget->held, memory_order_relaxed) +
           SL_MIN(gated, sl_budget_gate_limit(budget));
}

static inline bool sl_budget_is_spent(const sl_budget *budget) {
    return sl_budget_used(budget) + atomic_load_explicit(&budget->aside, memory_order_relaxed) >=
           atomic_load_explicit(&budget->limit, memory_order_relaxed);
}

static inline bool sl_budget_has_room(const sl_budget *budget) {
    return atomic_load_explicit(&budget->queued, memory_order_relaxed) < SL_MAX_QUEUED_BYTES &&
           !sl_budget_is_spent(budget);
}

/* Whether the partition may decode another message. */
static inline bool sl_budget_admits(sl_budget *budget, sl_budget_share *share) {
    if (share->has_overdraft || sl_budget_has_room(budget))
        return true;
    /* With the queue empty, half-received rows are all that fills the budget, and would wait
     * for each other for ever. One at a time may finish. Those that a gate has stopped
     * cannot, so the reads that it waits for may begin a row too. */
    share->has_overdraft =
        (share->held > 0 || share->is_awaited || sl_budget_gate_is_full(budget)) &&
        atomic_load(&budget->queued) == 0 && !atomic_exchange(&budget->overdrawing, true);
    return share->has_overdraft;
}

/* The partition has finished a row. */
static inline void sl_budget_end_overdraft(sl_budget *budget, sl_budget_share *share) {
    if (share->has_overdraft)
        atomic_store(&budget->overdrawing, false);
    share->has_overdraft = false;
}

static inline void sl_budget_hold(sl_budget *budget, sl_budget_share *share, size_t bytes) {
    if (bytes != share->held)
        atomic_fetch_add(&budget->held, bytes - share->held); /* Wraps round to subtract. */
    share->held = bytes;
    if (bytes == 0)
        sl_budget_end_overdraft(budget, share);
}

/* Tells the worker what is in use, and takes up its share as it is now. Thread: the task's. */
static inline void sl_budget_update(sl_budget *budget) {
    size_t used = sl_budget_used(budget);
    atomic_fetch_add(&budget->worker->used, used - budget->reported); /* Wraps round to subtract. */
    budget->reported = used;
    atomic_store(&budget->aside, sl_worker_budget_aside_of_share(budget->worker));
    atomic_store(&budget->limit, atomic_load(&budget->worker->share));
}

/* For a task that has stopped reading. Thread: the task's. */
static inline void sl_budget_withdraw(sl_budget *budget) {
    atomic_fetch_sub(&budget->worker->used, budget->reported);
    budget->reported = 0;
}
