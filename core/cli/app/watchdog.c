#include "cli/app/watchdog.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/os/thread.h"

enum {
    DEFAULT_TIMEOUT_MS = 25000,
    GRACE_MS = 900, /* For the main thread, which can say which connector has not finished. */
    LOG_WAIT_MS = 100,
    STEP_MS = 50,
};

static _Atomic int64_t stop_timeout_ms = DEFAULT_TIMEOUT_MS;
static int signal_fd = -1, arming_fd = -1;

static void sleep_until(int64_t deadline_ms) {
    for (int64_t left_ms; (left_ms = deadline_ms - sl_clock_ms()) > 0;)
        poll(NULL, 0, (int)left_ms);
}

static void *log_timeout(void *unused) {
    sl_log(NULL, SL_LOG_ERROR,
           "did not stop within worker.shutdown_timeout; the next start goes on from the last "
           "commit");
    return unused;
}

static void *run_thread(void *unused) {
    (void)unused;
    struct pollfd causes[] = {{.fd = signal_fd, .events = POLLIN},
                              {.fd = arming_fd, .events = POLLIN}};
    while (poll(causes, SL_COUNT(causes), -1) <= 0)
        continue;
    int64_t armed_ms = sl_clock_ms();
    while (sl_clock_ms() < armed_ms + atomic_load(&stop_timeout_ms) + GRACE_MS)
        sleep_until(sl_clock_ms() + STEP_MS);
    /* The line is logged on another thread, since the log may be what hangs. */
    pthread_detach(sl_thread_start("sl-last-words", log_timeout, NULL));
    sleep_until(sl_clock_ms() + LOG_WAIT_MS);
    _exit(EXIT_FAILURE);
}

void sl_watchdog_start(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    arming_fd = eventfd(0, EFD_CLOEXEC);
    pthread_detach(sl_thread_start("sl-watchdog", run_thread, NULL));
}

void sl_watchdog_set_timeout(int64_t timeout_ms) {
    atomic_store(&stop_timeout_ms, timeout_ms);
}

void sl_watchdog_arm(void) {
    if (arming_fd >= 0)
        eventfd_write(arming_fd, 1);
}
