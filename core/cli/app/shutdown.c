#include "cli/app/shutdown.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "cli/app/process.h"
#include "cli/app/watchdog.h"

enum {
    REPEAT_GRACE_MS = 500, /* A shell and a wrapper may each pass on one Ctrl-C. */
    STEP_MS = 1000,
    NOTICE_MS = 2000,
};

sl_shutdown sl_shutdown_begin(int64_t timeout_ms) {
    sl_watchdog_arm();
    return (sl_shutdown){.begun_ms = sl_clock_ms(), .timeout_ms = timeout_ms};
}

const char *sl_shutdown_wait(sl_shutdown *shutdown) {
    int64_t waited_ms = sl_clock_ms() - shutdown->begun_ms;
    if (waited_ms >= shutdown->timeout_ms)
        return "within worker.shutdown_timeout";
    if (!shutdown->is_announced && waited_ms >= NOTICE_MS) {
        sl_log(
            NULL, SL_LOG_INFO,
            "waiting for the sinks to finish; a second Ctrl-C leaves at once, and loses nothing");
        shutdown->is_announced = true;
    }
    if (sl_process_wait(SL_MIN(shutdown->timeout_ms - waited_ms, STEP_MS)) == SIGINT &&
        sl_clock_ms() > shutdown->begun_ms + REPEAT_GRACE_MS)
        return "at a second interrupt";
    return NULL;
}
