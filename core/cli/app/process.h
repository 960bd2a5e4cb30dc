/* The process's signals, which only the main thread takes. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Blocks them, raises the limit on open files, and starts the watchdog. Call it before a plugin or
 * gRPC can start a thread, which would otherwise be killed by them. */
void sl_process_prepare(void);
/* Gives SIGTERM, SIGINT or SIGHUP; anything else means that it was woken or has waited enough. */
int sl_process_wait(int64_t wait_ms);
/* Thread: any. */
void sl_process_wake(void);

static inline bool sl_signal_asks_to_stop(int number) {
    return number == SIGTERM || number == SIGINT;
}
