#include "cli/app/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/text/timestamp.h"
#include "cli/app/watchdog.h"

/* Ignored by default, so it is harmless to any process that shares our group. */
#define WAKE_UP SIGURG

static sigset_t awaited_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, WAKE_UP);
    return signals;
}

void sl_process_prepare(void) {
    sigset_t signals = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    /* A file size limit, or a connection that closes, is an error to report, not a reason to die.
     */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    sl_watchdog_start();
}

void sl_process_wake(void) {
    kill(getpid(), WAKE_UP);
}

int sl_process_wait(int64_t wait_ms) {
    sigset_t signals = awaited_signals();
    struct timespec timeout = {wait_ms / 1000, wait_ms % 1000 * SL_MILLISECOND};
    int number = sigtimedwait(&signals, NULL, &timeout);
    if (sl_signal_asks_to_stop(number))
        sl_watchdog_arm();
    return SL_MAX(number, 0);
}
