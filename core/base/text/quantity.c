#include "base/text/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    DAY_MS = 24 * HOUR_MS
};

typedef struct unit {
    const char *names; /* Separated by spaces. */
    int64_t scale;
} unit;

static const unit size_units[] = {
    {" b byte bytes", 1},
    {"k kb", 1000},
    {"m mb", 1000000},
    {"g gb", 1000000000},
    {"t tb", 1000000000000},
    {"ki kib", INT64_C(1) << 10},
    {"mi mib", INT64_C(1) << 20},
    {"gi gib", INT64_C(1) << 30},
    {"ti tib", INT64_C(1) << 40},
    {0},
};

static const unit duration_units[] = {
    {"ms msec millisecond milliseconds", 1},
    {"s sec secs second seconds", SECOND_MS},
    {"m min mins minute minutes", MINUTE_MS},
    {"h hr hrs hour hours", HOUR_MS},
    {"d day days", DAY_MS},
    {0},
};

/* 0 if unknown. */
static int64_t scale_of(const unit *units, sl_bytes word) {
    for (; units->names != NULL; units++)
        for (sl_bytes rest = sl_text(units->names), name; sl_bytes_split(&rest, ' ', &name);)
            if (name.size == word.size && strncasecmp(name.data, word.data, word.size) == 0)
                return units->scale;
    return 0;
}

static sl_bytes take_while(sl_bytes *rest, int (*belongs)(int)) {
    sl_bytes taken = {rest->data, 0};
    while (taken.size < rest->size && belongs((unsigned char)rest->data[taken.size]))
        taken.size++;
    *rest = sl_bytes_after(*rest, taken.size);
    return taken;
}

/* A number and its unit. A fraction is rounded down to the smallest unit, but never to nothing. */
static bool take_term(sl_bytes *rest, const unit *units, int64_t *value) {
    enum { MAX_FRACTION_DIGITS = 6 };
    int64_t whole, fraction = 0, divisor = 1;
    if (!sl_bytes_to_int64(take_while(rest, isdigit), &whole))
        return false;
    if (sl_bytes_start_with(*rest, SL_LITERAL("."))) {
        *rest = sl_bytes_after(*rest, 1);
        sl_bytes digits = take_while(rest, isdigit);
        if (digits.size > MAX_FRACTION_DIGITS || !sl_bytes_to_int64(digits, &fraction))
            return false;
        for (size_t i = 0; i < digits.size; i++)
            divisor *= 10;
    }
    *rest = sl_bytes_trim(*rest);
    int64_t scale = scale_of(units, take_while(rest, isalpha));
    *rest = sl_bytes_trim(*rest);
    int64_t part = fraction * scale / divisor;
    return scale != 0 && (part > 0 || fraction == 0) &&
           !__builtin_mul_overflow(whole, scale, value) &&
           !__builtin_add_overflow(*value, part, value);
}

bool sl_size_parse(sl_bytes text, int64_t *bytes) {
    text = sl_bytes_trim(text);
    return take_term(&text, size_units, bytes) && text.size == 0;
}

bool sl_duration_parse(sl_bytes text, int64_t *milliseconds) {
    text = sl_bytes_trim(text);
    *milliseconds = 0;
    if (sl_bytes_equal(text, SL_LITERAL("0")))
        return true;
    do {
        int64_t term;
        if (!take_term(&text, duration_units, &term) ||
            __builtin_add_overflow(*milliseconds, term, milliseconds))
            return false;
    } while (text.size > 0);
    return true;
}

sl_duration_text sl_duration_format(int64_t milliseconds) {
    static const struct {
        int64_t large_ms, small_ms;
        char large, small;
    } pairs[] = {{DAY_MS, HOUR_MS, 'd', 'h'},
                 {HOUR_MS, MINUTE_MS, 'h', 'm'},
                 {MINUTE_MS, SECOND_MS, 'm', 's'}};
    sl_duration_text out;
    for (size_t i = 0; i < SL_COUNT(pairs); i++) {
        if (milliseconds >= pairs[i].large_ms) {
            int small = (int)(milliseconds % pairs[i].large_ms / pairs[i].small_ms);
            int used = snprintf(out.text, sizeof out.text, "%" PRId64 "%c",
                                milliseconds / pairs[i].large_ms, pairs[i].large);
            if (small > 0)
                snprintf(out.text + used, sizeof out.text - (size_t)used, "%d%c", small,
                         pairs[i].small);
            return out;
        }
    }
    if (milliseconds >= SECOND_MS)
        snprintf(out.text, sizeof out.text, "%g%c", (double)(int)(milliseconds / 100) / 10, 's');
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "ms", milliseconds);
    return out;
}
