#include "size_limits.h"

#include "base/macros.h"

/* Each refusal costs a replay, so the window shrinks in few, long steps. */
enum { WINDOW_DIVISOR = 16 };

size_limits size_limits_of_client(size_t max_record_bytes, size_t max_batch_bytes) {
    return (size_limits){.record_bytes = max_record_bytes,
                         .window_bytes = SL_MIN(max_record_bytes, max_batch_bytes)};
}

size_limits size_limits_combine(size_limits a, size_limits b) {
    return (size_limits){.record_bytes = SL_MIN(a.record_bytes, b.record_bytes),
                         .window_bytes = SL_MIN(a.window_bytes, b.window_bytes),
                         .needs_rounds = a.needs_rounds || b.needs_rounds};
}

size_limits size_limits_within_topic(size_limits limits, size_t max_batch_bytes) {
    if (max_batch_bytes == 0)
        return limits;
    return size_limits_combine(limits, (size_limits){max_batch_bytes, max_batch_bytes,
                                                     max_batch_bytes < limits.window_bytes});
}

size_limits size_limits_after_refused_record(size_limits limits, size_t record_bytes) {
    limits.record_bytes = SL_MIN(limits.record_bytes, record_bytes - 1);
    return limits;
}

size_limits size_limits_after_refused_batch(size_limits limits) {
    limits.window_bytes /= WINDOW_DIVISOR;
    limits.needs_rounds = true;
    return limits;
}
