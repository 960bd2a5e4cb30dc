#include "base/os/thread.h"

#include <sched.h>
#include <stdio.h>

#include "base/os/clock.h"
#include "base/os/file.h"

pthread_t sl_thread_start(const char *name, void *(*run)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0) {
        fputs("spanline: cannot start a thread; raise the process's limits\n", stderr);
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}

/* The nth number in a file; 0 where there is none, as for "max". */
static int64_t read_number(const char *path, size_t index) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error ignored;
    if (sl_read_file(path, 64, &contents, &ignored) != SL_OK)
        return 0;
    sl_bytes rest = sl_bytes_trim(sl_buffer_bytes(&contents)), word;
    int64_t number;
    for (size_t i = 0; sl_bytes_split(&rest, ' ', &word); i++)
        if (i == index && sl_bytes_to_int64(word, &number))
            return number;
    return 0;
}

static size_t within_quota(size_t cores, int64_t quota, int64_t period) {
    return quota > 0 && period > 0 ? SL_MIN(cores, (size_t)((quota + period - 1) / period)) : cores;
}

/* A quota may be set on the process's cgroup or on any above it. */
static size_t within_cgroup_v2(size_t cores) {
    SL_AUTO(sl_buffer_free) sl_buffer groups = {0};
    sl_error ignored;
    if (sl_read_file("/proc/self/cgroup", 1 << 16, &groups, &ignored) != SL_OK)
        return cores;
    char *group = strstr(sl_buffer_text(&groups), "0::/");
    if (group == NULL)
        return cores;
    group += strlen("0::");
    for (char *cut = strchrnul(group, '\n'); cut != NULL; cut = strrchr(group, '/')) {
        *cut = '\0';
        SL_AUTO_FREE char *path = sl_format("/sys/fs/cgroup%s/cpu.max", group);
        cores = within_quota(cores, read_number(path, 0), read_number(path, 1));
    }
    return cores;
}

size_t sl_available_cores(void) {
    cpu_set_t allowed;
    size_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    cores = within_quota(cores, read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0),
                         read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0));
    return within_cgroup_v2(cores);
}

void sl_monitor_init(sl_monitor *monitor) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->mutex, NULL);
}

void sl_monitor_destroy(sl_monitor *monitor) {
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
}

void sl_monitor_wait(sl_monitor *monitor, int64_t deadline_ms) {
    if (deadline_ms == SL_NEVER) {
        pthread_cond_wait(&monitor->changed, &monitor->mutex);
        return;
    }
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * SL_MILLISECOND};
    pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &deadline);
}
