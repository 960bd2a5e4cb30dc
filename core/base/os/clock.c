#include "base/os/clock.h"

#include <time.h>

static int64_t read_nanos(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SL_SECOND + now.tv_nsec;
}

int64_t sl_clock_ms(void) {
    return read_nanos(CLOCK_MONOTONIC) / SL_MILLISECOND;
}

int64_t sl_clock_coarse_ms(void) {
    return read_nanos(CLOCK_MONOTONIC_COARSE) / SL_MILLISECOND;
}

sl_time sl_clock_wall(void) {
    return read_nanos(CLOCK_REALTIME);
}
