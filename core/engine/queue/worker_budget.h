/* The part of worker.memory that is set aside for wide flow-control windows. It is one for the
 * whole worker, since a window may be larger than a task's share, and most tasks need none. No I/O
 * and no clock. Thread: any, without locks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* While others wait for a window, its holder keeps it for this long. */
enum { SL_WINDOW_TURN_MS = 30000 };

/* Start with {.total = worker.memory, .share = ...}. */
typedef struct sl_worker_budget {
    size_t total;
    atomic_size_t share; /* Each running task's. */
    atomic_size_t used;  /* By all the tasks, as each last said. */
    atomic_size_t aside; /* At most half of the total. Every share shrinks in proportion. */
    _Atomic int64_t contested_until_ms; /* Until then, somebody waits for a window. */
} sl_worker_budget;

/* What one partition has set aside. A zeroed one has nothing. Thread: its partition's. */
typedef struct sl_window_grant {
    size_t bytes;
    int64_t turn_ends_ms;
} sl_window_grant;

/* Asks for `bytes`, or to keep them. Whoever waits for a window gets it from a holder that does not
 * need it, or whose turn is over. False if the grant now has nothing. */
bool sl_window_grant_renew(sl_window_grant *grant, sl_worker_budget *budget, size_t bytes,
                           bool is_needed, int64_t now_ms);
void sl_window_grant_release(sl_window_grant *grant, sl_worker_budget *budget);

/* How much of each task's share the windows take. */
size_t sl_worker_budget_aside_of_share(const sl_worker_budget *budget);
