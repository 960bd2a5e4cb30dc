#include "cli/app/process.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/thread.h"
#include "base/text/timestamp.h"
#include "base/text/utf8.h"
#include "cli/app/watchdog.h"

enum { MAX_COMPLAINT_BYTES = 4095 };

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
    /* A file size limit or a closed connection is an error to report, not a reason to die. */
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

typedef struct awaited_job {
    void (*run)(void *), *context;
    atomic_bool is_done;
} awaited_job;

static void *run_job(void *argument) {
    awaited_job *job = argument;
    job->run(job->context);
    atomic_store(&job->is_done, true);
    sl_process_wake();
    return NULL;
}

void sl_process_await(void (*job)(void *), void (*on_stop)(void *), void *context) {
    enum { WAIT_MS = 1000 };
    awaited_job awaited = {.run = job, .context = context};
    pthread_t thread = sl_thread_start("sl-starting", run_job, &awaited);
    while (!atomic_load(&awaited.is_done))
        if (sl_signal_asks_to_stop(sl_process_wait(WAIT_MS)))
            on_stop(context);
    pthread_join(thread, NULL);
}

SL_PRINTF(4, 0)
static void print_line(FILE *out, const char *prefix, size_t max_bytes, const char *format,
                       va_list arguments) {
    SL_AUTO_FREE char *text = NULL;
    int size = vasprintf(&text, format, arguments);
    SL_ASSERT(size >= 0);
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, (sl_bytes){text, strnlen(text, max_bytes)});
    fprintf(out, "%s%s\n", prefix, sl_buffer_text(&printable));
    fflush(out);
}

int sl_complain(int exit_status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "spanline: ", MAX_COMPLAINT_BYTES, format, arguments);
    va_end(arguments);
    return exit_status;
}

void sl_print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", SIZE_MAX, format, arguments);
    va_end(arguments);
}

int sl_finish_output(int exit_status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    return sl_complain(SL_EXIT_FAILED, "write to standard output: %s", strerror(errno));
}
