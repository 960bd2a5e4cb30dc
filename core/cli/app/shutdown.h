/* The wait for sinks to finish, once their connectors have been told to stop. Thread: main. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct sl_shutdown {
    int64_t begun_ms, timeout_ms;
    bool is_announced;
} sl_shutdown;

/* Also arms the watchdog, so the process must end within the timeout. */
sl_shutdown sl_shutdown_begin(int64_t timeout_ms);
/* Waits to be woken, for a second at most, and gives NULL. Or else it says why the process should
 * leave without its sinks, in words that follow "not finished". */
const char *sl_shutdown_wait(sl_shutdown *shutdown);
