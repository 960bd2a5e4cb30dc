/* Bounds the memory of jobs that run side by side and learn their needs as they go. While they are
 * over the budget together, only one goes on, until it ends or they are within it again. So they
 * take at most the budget, what one job needs alone, and one step of each of the others.
 * Thread: a budget any; a share that of its job. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Start with {.limit_bytes = ..., .turn = PTHREAD_MUTEX_INITIALIZER}. */
typedef struct memory_budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
    pthread_mutex_t turn; /* Held by the job that may go on. */
} memory_budget;

/* One job's. Start with {.budget = ...}. */
typedef struct memory_share {
    memory_budget *budget;
    size_t bytes;
    bool has_turn;
} memory_share;

/* Says what the job will hold after its next step, and waits until it may take that step. */
void memory_share_claim(memory_share *share, size_t bytes);
/* Once the job has freed its memory. */
void memory_share_release(memory_share *share);
