#include "period.h"

#include "base/text/timestamp.h"

#define SECOND_MICROS INT64_C(1000000)
#define HOUR_MICROS (3600 * SECOND_MICROS)
#define DAY_MICROS (24 * HOUR_MICROS)

/* In "2026-01-02T03". */
enum { DATE_BYTES = 10, HOUR_OFFSET = 11, HOUR_BYTES = 2 };

const char *const partitioning_names[] = {"none", "day", "hour", NULL};

time_period period_of(partitioning by, int64_t micros) {
    if (by == BY_NOTHING)
        return (time_period){INT64_MIN, INT64_MAX};
    int64_t length = by == BY_DAY ? DAY_MICROS : HOUR_MICROS;
    int64_t start = micros - (micros % length + length) % length;
    return (time_period){start, start + length};
}

static bool is_hour(time_period period) {
    return period.start_micros + HOUR_MICROS == period.end_micros;
}

char *period_name(time_period period) {
    sl_time_text start =
        sl_timestamp_format((sl_timestamp){period.start_micros / SECOND_MICROS, 0}, 0);
    return sl_bytes_dup(
        (sl_bytes){start.text, is_hour(period) ? HOUR_OFFSET + HOUR_BYTES : DATE_BYTES});
}

bool period_parse(const char *name, time_period *period) {
    bool has_hour = strlen(name) > DATE_BYTES;
    SL_AUTO_FREE char *text = sl_format("%s%s:00:00Z", name, has_hour ? "" : "T00");
    sl_timestamp start;
    if (!sl_timestamp_parse(sl_text(text), &start))
        return false;
    *period = period_of(has_hour ? BY_HOUR : BY_DAY, start.seconds * SECOND_MICROS);
    return true;
}

char *period_directory(const char *table_directory, time_period period) {
    if (period.end_micros == INT64_MAX)
        return sl_strdup(table_directory);
    SL_AUTO_FREE char *name = period_name(period);
    return is_hour(period) ? sl_format("%s/ds=%.*s/hour=%s", table_directory, DATE_BYTES, name,
                                       name + HOUR_OFFSET)
                           : sl_format("%s/ds=%s", table_directory, name);
}

/* In a pattern, 0 stands for any digit. */
static bool matches(sl_bytes text, sl_bytes pattern) {
    for (size_t i = 0; i < text.size && i < pattern.size; i++)
        if (pattern.data[i] == '0' ? !sl_is_digit(text.data[i]) : text.data[i] != pattern.data[i])
            return false;
    return text.size == pattern.size;
}

bool period_is_folder(sl_bytes name) {
    return matches(name, SL_LITERAL("ds=0000-00-00")) || matches(name, SL_LITERAL("hour=00"));
}
