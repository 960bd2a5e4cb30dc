/* Instants and their RFC 3339 text. No clock and no time zone database. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Any value of a TIMESTAMP column: years 1 to 9999. */
typedef struct sl_timestamp {
    int64_t seconds; /* Since the Unix epoch. */
    int32_t nanos;   /* 0 to 999,999,999. */
} sl_timestamp;

/* A commit time or a position: nanoseconds since the Unix epoch, in the years 1970 to 2261. */
typedef int64_t sl_time;

#define SL_TIME_MAX INT64_MAX
#define SL_MICROSECOND INT64_C(1000)
#define SL_MILLISECOND INT64_C(1000000)
#define SL_SECOND INT64_C(1000000000)

/* Takes a T or a space after the date, up to nine digits of fraction, and Z or an offset. */
SL_MUST_USE bool sl_timestamp_parse(sl_bytes text, sl_timestamp *timestamp);
/* For a column's value, whose year may also lack its leading zeros, as the emulator's does. */
SL_MUST_USE bool sl_timestamp_parse_value(sl_bytes text, sl_timestamp *timestamp);
/* YYYY-MM-DD, as days since the Unix epoch. */
SL_MUST_USE bool sl_date_parse(sl_bytes text, int64_t *days);
SL_MUST_USE bool sl_timestamp_to_time(sl_timestamp timestamp, sl_time *time);
SL_MUST_USE bool sl_time_parse(sl_bytes text, sl_time *time);

static inline sl_timestamp sl_time_to_timestamp(sl_time time) {
    int64_t nanos = time % SL_SECOND;
    return (sl_timestamp){time / SL_SECOND - (nanos < 0),
                          (int32_t)(nanos < 0 ? nanos + SL_SECOND : nanos)};
}

/* NUL-terminated, and returned by value so that it can stand in an argument list. */
typedef struct sl_time_text {
    char text[32];
    size_t size;
} sl_time_text;

#define SL_TRIMMED (-1)

/* In UTC, with 0 to 9 digits of fraction, or SL_TRIMMED for as few as keep the value. The
 * timestamp must lie in the years 0 to 9999. */
sl_time_text sl_timestamp_format(sl_timestamp timestamp, int digits);

static inline sl_time_text sl_time_format(sl_time time) {
    return sl_timestamp_format(sl_time_to_timestamp(time), SL_TRIMMED);
}
