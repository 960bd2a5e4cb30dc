/* The reader threads. Each runs one event loop, on which any number of connectors read any number
 * of partitions. Thread: any, unless stated. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

#include "base/os/event_loop.h"

typedef struct sl_reader_pool sl_reader_pool;
typedef struct sl_reader_thread sl_reader_thread;

sl_reader_pool *sl_reader_pool_start(size_t thread_count, sl_loop *(*new_loop)(void));
/* Joins the threads, which must have no timers left. */
void sl_reader_pool_stop(sl_reader_pool *pool);

/* The thread with the fewest partitions, which now counts one more. */
sl_reader_thread *sl_reader_pool_claim(sl_reader_pool *pool);
void sl_reader_pool_unclaim(sl_reader_thread *thread);

/* Has the thread run a job, which must not block. Jobs run in the order posted. */
void sl_reader_pool_post(sl_reader_thread *thread, void (*run)(void *argument), void *argument);
/* Posts a job and waits for it. Thread: not one of the pool's. */
void sl_reader_pool_call(sl_reader_thread *thread, void (*run)(void *argument), void *argument);

/* A callback that a reader thread runs between rounds of its event loop. */
typedef struct sl_reader_timer {
    /* Called after each round of events. Gives the latest time for the next call. */
    int64_t (*tick)(struct sl_reader_timer *timer, int64_t now_ms);
    LIST_ENTRY(sl_reader_timer) link;
} sl_reader_timer;

/* Thread: that thread, in a job. */
sl_loop *sl_reader_pool_add_timer(sl_reader_thread *thread, sl_reader_timer *timer);
void sl_reader_pool_remove_timer(sl_reader_timer *timer);
