/* The process as a shell sees it: its signals, its messages and its exit status.
 * Thread: main, which alone takes signals, unless stated. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { SL_EXIT_DONE = 0, SL_EXIT_FAILED = 1, SL_EXIT_USAGE = 2 };

/* Blocks the signals, raises the limit on open files, and starts the watchdog. Call it before a
 * plugin or gRPC can start a thread, which would otherwise be killed by them. */
void sl_process_prepare(void);
/* Waits for SIGTERM, SIGINT or SIGHUP. Any other result means a wake-up or the timeout. */
int sl_process_wait(int64_t wait_ms);
/* Thread: any. */
void sl_process_wake(void);

/* Runs `job` on another thread, so that this one can take signals until the job is done. At SIGTERM
 * or SIGINT it calls `on_stop`, and goes on waiting. */
void sl_process_await(void (*job)(void *), void (*on_stop)(void *), void *context);

/* Prints "spanline: " and the message on standard error, and gives `exit_status`. Thread: any. */
int sl_complain(int exit_status, const char *format, ...) SL_PRINTF(2, 3);
/* Prints one line on standard output at once, with any control characters escaped. */
void sl_print_line(const char *format, ...) SL_PRINTF(1, 2);
/* Flushes standard output. Gives `exit_status`, or SL_EXIT_FAILED if the output was not written. */
int sl_finish_output(int exit_status);

static inline bool sl_signal_asks_to_stop(int number) {
    return number == SIGTERM || number == SIGINT;
}
