#include "engine/reader/reader_pool.h"

#include <stdatomic.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

typedef struct job {
    void (*run)(void *argument);
    void *argument;
} job;

/* Bounded by the partitions, each of which has one read at a time. */
typedef SL_VECTOR(job) job_list;

struct sl_reader_thread {
    pthread_t handle;
    sl_loop *loop;
    atomic_size_t partitions;
    atomic_bool has_jobs; /* Spares the loop the lock. */

    sl_monitor monitor; /* Guards these three. */
    job_list jobs;
    uint64_t jobs_posted, jobs_done;

    /* The thread's own. */
    LIST_HEAD(, sl_reader_timer) timers;
    bool quitting;
};

struct sl_reader_pool {
    size_t size;
    sl_reader_thread threads[];
};

static void run_jobs(sl_reader_thread *thread) {
    sl_monitor_lock(&thread->monitor);
    job_list jobs = thread->jobs;
    thread->jobs = (job_list){0};
    atomic_store(&thread->has_jobs, false);
    sl_monitor_unlock(&thread->monitor);

    SL_FOR_EACH (next, &jobs)
        next->run(next->argument);
    free(jobs.items);

    SL_LOCKED(&thread->monitor);
    thread->jobs_done += jobs.count;
    sl_monitor_notify(&thread->monitor);
}

static void *run_thread(void *argument) {
    sl_reader_thread *thread = argument;
    while (!thread->quitting) {
        int64_t now_ms = sl_clock_ms(), deadline_ms = SL_NEVER;
        for (sl_reader_timer *timer = LIST_FIRST(&thread->timers); timer != NULL;
             timer = LIST_NEXT(timer, link)) {
            int64_t due_ms = timer->tick(timer, now_ms);
            deadline_ms = SL_MIN(deadline_ms, due_ms);
        }
        thread->loop->run(thread->loop, deadline_ms);
        if (atomic_load(&thread->has_jobs))
            run_jobs(thread);
    }
    return NULL;
}

sl_reader_pool *sl_reader_pool_start(size_t thread_count, sl_loop *(*new_loop)(void)) {
    sl_reader_pool *pool = sl_alloc(sizeof *pool + thread_count * sizeof pool->threads[0]);
    pool->size = thread_count;
    for (sl_reader_thread *thread = pool->threads; thread < pool->threads + pool->size; thread++) {
        sl_monitor_init(&thread->monitor);
        thread->loop = new_loop();
        thread->handle = sl_thread_start("sl-reader", run_thread, thread);
    }
    return pool;
}

static void quit(void *argument) {
    sl_reader_thread *thread = argument;
    SL_ASSERT(LIST_EMPTY(&thread->timers));
    thread->quitting = true;
}

void sl_reader_pool_stop(sl_reader_pool *pool) {
    for (sl_reader_thread *thread = pool->threads; thread < pool->threads + pool->size; thread++) {
        sl_reader_pool_post(thread, quit, thread);
        pthread_join(thread->handle, NULL);
        thread->loop->destroy(thread->loop);
        sl_monitor_destroy(&thread->monitor);
    }
    free(pool);
}

sl_reader_thread *sl_reader_pool_claim(sl_reader_pool *pool) {
    sl_reader_thread *best = pool->threads;
    for (sl_reader_thread *thread = best + 1; thread < pool->threads + pool->size; thread++)
        if (atomic_load(&thread->partitions) < atomic_load(&best->partitions))
            best = thread;
    atomic_fetch_add(&best->partitions, 1);
    return best;
}

void sl_reader_pool_unclaim(sl_reader_thread *thread) {
    atomic_fetch_sub(&thread->partitions, 1);
}

/* Gives the job's number. */
static uint64_t enqueue(sl_reader_thread *thread, job next) {
    sl_monitor_lock(&thread->monitor);
    *SL_PUSH(&thread->jobs) = next;
    uint64_t number = ++thread->jobs_posted;
    atomic_store(&thread->has_jobs, true);
    sl_monitor_unlock(&thread->monitor);
    thread->loop->wake(thread->loop);
    return number;
}

void sl_reader_pool_post(sl_reader_thread *thread, void (*run)(void *argument), void *argument) {
    enqueue(thread, (job){run, argument});
}

void sl_reader_pool_call(sl_reader_thread *thread, void (*run)(void *argument), void *argument) {
    uint64_t number = enqueue(thread, (job){run, argument});
    SL_LOCKED(&thread->monitor);
    while (thread->jobs_done < number)
        sl_monitor_wait(&thread->monitor, SL_NEVER);
}

sl_loop *sl_reader_pool_add_timer(sl_reader_thread *thread, sl_reader_timer *timer) {
    LIST_INSERT_HEAD(&thread->timers, timer, link);
    return thread->loop;
}

void sl_reader_pool_remove_timer(sl_reader_timer *timer) {
    LIST_REMOVE(timer, link);
}
