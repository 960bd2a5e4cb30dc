/* The reader threads. Each runs one event loop, on which any number of connectors read any number
 * of partitions. Thread: any, unless stated. */
#pragma once

#include <stddef.h>

#include "base/os/event_loop.h"

typedef struct sl_pool sl_pool;
typedef struct sl_pool_thread sl_pool_thread;

sl_pool *sl_pool_start(size_t thread_count, sl_loop *(*new_loop)(void));
/* Joins the threads, which must have no tenants left. */
void sl_pool_stop(sl_pool *pool);

size_t sl_pool_size(const sl_pool *pool);
sl_pool_thread *sl_pool_thread_at(sl_pool *pool, size_t index);

/* The index of the thread with the fewest partitions, which now counts one more. */
size_t sl_pool_claim(sl_pool *pool);
void sl_pool_unclaim(sl_pool_thread *thread);

/* Has the thread run a job, which must not block. Jobs run in the order posted. */
void sl_pool_post(sl_pool_thread *thread, void (*run)(void *argument), void *argument);
/* The same, and waits for it. Thread: not one of the pool's. */
void sl_pool_call(sl_pool_thread *thread, void (*run)(void *argument), void *argument);

/* What lives on a thread and has timers there. */
typedef struct sl_tenant {
    /* Called after each round of events. Gives the latest time for the next call. */
    int64_t (*tick)(struct sl_tenant *tenant, int64_t now_ms);
    struct sl_tenant *next;
} sl_tenant;

/* Thread: that thread, in a job. */
sl_loop *sl_pool_move_in(sl_pool_thread *thread, sl_tenant *tenant);
void sl_pool_move_out(sl_pool_thread *thread, sl_tenant *tenant);
