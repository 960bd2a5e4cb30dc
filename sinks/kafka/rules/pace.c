#include "pace.h"

#include "base/macros.h"

/* A period that is noticed late lasts up to twice as long. So the allowance is what was stored in
 * at most three of these parts of the timeout. */
enum { PERIODS_IN_TIMEOUT = 16 };

uint64_t pace_allowance(kafka_pace *pace, uint64_t stored_bytes, int64_t timeout_ms,
                        int64_t now_ms) {
    int64_t period_ms = timeout_ms / PERIODS_IN_TIMEOUT, age_ms = now_ms - pace->period_start_ms;
    if (age_ms >= period_ms)
        *pace = (kafka_pace){.period_start_ms = now_ms,
                             .stored_at_start = stored_bytes,
                             .stored_in_previous =
                                 age_ms < 2 * period_ms ? stored_bytes - pace->stored_at_start : 0};
    return SL_MAX(pace->stored_in_previous + stored_bytes - pace->stored_at_start, PACE_MIN_BYTES);
}
