/* Threads, and a mutex paired with a condition on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* `name` shows in ps and perf: 15 bytes at most. Aborts if the system has no thread to give. */
pthread_t sl_thread_start(const char *name, void *(*run)(void *), void *argument);

/* The cores that the affinity mask and the cgroup's quota allow. At least 1. */
size_t sl_available_cores(void);

typedef struct sl_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} sl_monitor;

void sl_monitor_init(sl_monitor *monitor);
void sl_monitor_destroy(sl_monitor *monitor);
/* Requires the lock. May return early. deadline_ms is on sl_clock_ms, or SL_NEVER. */
void sl_monitor_wait(sl_monitor *monitor, int64_t deadline_ms);

static inline void sl_monitor_notify(sl_monitor *monitor) {
    pthread_cond_broadcast(&monitor->changed);
}

static inline sl_monitor *sl_monitor_lock(sl_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
    return monitor;
}

/* False if another thread has the lock. */
static inline bool sl_monitor_try_lock(sl_monitor *monitor) {
    return pthread_mutex_trylock(&monitor->mutex) == 0;
}

static inline void sl_monitor_unlock(sl_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

static inline void sl_monitor_leave(sl_monitor **monitor) {
    sl_monitor_unlock(*monitor);
}

/* Holds the lock until the end of the scope. */
#define SL_LOCKED(monitor)                                                                         \
    SL_AUTO(sl_monitor_leave) __attribute__((unused)) sl_monitor *sl_held = sl_monitor_lock(monitor)
