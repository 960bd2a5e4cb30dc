/* Ends the process a second after worker.shutdown_timeout, whatever hangs: a library, a plugin, an
 * exit handler, or the main thread in a write to the log. Leaving so is as safe as a crash.
 * Thread: any, unless stated. */
#pragma once

#include <stdint.h>

/* Starts a thread that begins to count when SIGTERM or SIGINT is pending, and leaves the signal for
 * the main thread to take. Thread: main, once, after it has blocked both. */
void sl_watchdog_start(void);
/* Until the configuration has been read, the setting's default applies. */
void sl_watchdog_set_timeout(int64_t timeout_ms);
/* Begins to count, unless it has already. Does nothing if the watchdog was not started. */
void sl_watchdog_arm(void);
