#include "base/text/timestamp.h"

enum { SECONDS_PER_DAY = 86400, DAYS_PER_400_YEARS = 146097, DAYS_BEFORE_1970 = 719528 };
enum { YEAR_SIZE = 4, DATE_SIZE = 10, DATE_AND_TIME_SIZE = 19 };

#define FIRST_SECOND INT64_C(-62135596800)   /* 0001-01-01T00:00:00Z */
#define LAST_SECOND INT64_C(253402300799)    /* 9999-12-31T23:59:59Z */
#define LAST_TIME_SECOND INT64_C(9214646399) /* 2261-12-31T23:59:59Z */

static bool is_leap(int64_t year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Counted from 0000-01-01, a leap year. */
static int64_t days_before_year(int64_t year) {
    return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

/* Month 13 gives the length of the year. */
static int days_before_month(int64_t year, int month) {
    static const short before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return before[month - 1] + (month > 2 && is_leap(year));
}

/* -1 unless all are digits. */
static int read_digits(const char *at, int count) {
    int value = 0;
    for (int i = 0; i < count; i++) {
        if (!sl_is_digit(at[i]))
            return -1;
        value = value * 10 + (at[i] - '0');
    }
    return value;
}

static bool read_date(const char *at, int64_t *days) {
    int year = read_digits(at, 4), month = read_digits(at + 5, 2), day = read_digits(at + 8, 2);
    if (at[4] != '-' || at[7] != '-' || year < 0 || month < 1 || month > 12 || day < 1)
        return false;
    int day_of_year = days_before_month(year, month) + day - 1;
    *days = days_before_year(year) + day_of_year - DAYS_BEFORE_1970;
    return day_of_year < days_before_month(year, month + 1);
}

static bool read_time_of_day(const char *at, int *seconds) {
    int hour = read_digits(at, 2), minute = read_digits(at + 3, 2), second = read_digits(at + 6, 2);
    *seconds = hour * 3600 + minute * 60 + second;
    return at[2] == ':' && at[5] == ':' && hour >= 0 && hour < 24 && minute >= 0 && minute < 60 &&
           second >= 0 && second < 60;
}

static bool read_fraction(sl_bytes *rest, int32_t *nanos) {
    *nanos = 0;
    if (rest->data[0] != '.')
        return true;
    size_t at = 1;
    for (; at < rest->size && at <= 9 && sl_is_digit(rest->data[at]); at++)
        *nanos = *nanos * 10 + (rest->data[at] - '0');
    for (size_t digits = at - 1; digits < 9; digits++)
        *nanos *= 10;
    *rest = sl_bytes_after(*rest, at);
    return at > 1;
}

/* Z, +hh, +hhmm or +hh:mm. */
static bool read_offset(sl_bytes zone, int *seconds) {
    *seconds = 0;
    if (zone.size == 1)
        return zone.data[0] == 'Z' || zone.data[0] == 'z';
    bool has_minutes = zone.size == 5 || (zone.size == 6 && zone.data[3] == ':');
    if ((zone.size != 3 && !has_minutes) || (zone.data[0] != '+' && zone.data[0] != '-'))
        return false;
    int hours = read_digits(zone.data + 1, 2);
    int minutes = has_minutes ? read_digits(zone.data + zone.size - 2, 2) : 0;
    *seconds = (hours * 3600 + minutes * 60) * (zone.data[0] == '-' ? -1 : 1);
    return hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

bool sl_date_parse(sl_bytes text, int64_t *days) {
    return text.size == DATE_SIZE && read_date(text.data, days);
}

bool sl_timestamp_parse(sl_bytes text, sl_timestamp *timestamp) {
    if (text.size <= DATE_AND_TIME_SIZE)
        return false;
    char separator = text.data[DATE_SIZE];
    sl_bytes rest = sl_bytes_after(text, DATE_AND_TIME_SIZE);
    int64_t days;
    int seconds, offset;
    if ((separator != 'T' && separator != 't' && separator != ' ') ||
        !read_date(text.data, &days) || !read_time_of_day(text.data + DATE_SIZE + 1, &seconds) ||
        !read_fraction(&rest, &timestamp->nanos) || !read_offset(rest, &offset))
        return false;
    timestamp->seconds = days * SECONDS_PER_DAY + seconds - offset;
    return timestamp->seconds >= FIRST_SECOND && timestamp->seconds <= LAST_SECOND;
}

bool sl_timestamp_parse_value(sl_bytes text, sl_timestamp *timestamp) {
    if (SL_LIKELY(sl_timestamp_parse(text, timestamp)))
        return true;
    char padded[64] = "000";
    const char *dash = text.size > 0 ? memchr(text.data, '-', SL_MIN(text.size, YEAR_SIZE)) : NULL;
    if (dash == NULL || dash == text.data || text.size > sizeof padded - YEAR_SIZE)
        return false;
    size_t zeros = YEAR_SIZE - (size_t)(dash - text.data);
    memcpy(padded + zeros, text.data, text.size);
    return sl_timestamp_parse((sl_bytes){padded, zeros + text.size}, timestamp);
}

bool sl_timestamp_to_time(sl_timestamp timestamp, sl_time *time) {
    if (timestamp.seconds < 0 || timestamp.seconds > LAST_TIME_SECOND || timestamp.nanos < 0 ||
        timestamp.nanos >= SL_SECOND)
        return false;
    *time = timestamp.seconds * SL_SECOND + timestamp.nanos;
    return true;
}

bool sl_time_parse(sl_bytes text, sl_time *time) {
    sl_timestamp timestamp;
    return sl_timestamp_parse(text, &timestamp) && sl_timestamp_to_time(timestamp, time);
}

static void write_date(char *at, int64_t days_since_year_0) {
    /* The estimate is at most one year off, either way. */
    int64_t year = days_since_year_0 * 400 / DAYS_PER_400_YEARS + 1;
    while (days_before_year(year) > days_since_year_0)
        year--;
    int day_of_year = (int)(days_since_year_0 - days_before_year(year));
    int month = day_of_year / 32 + 1;
    month += day_of_year >= days_before_month(year, month + 1);
    sl_write_digits(at, (uint32_t)year, 4);
    sl_write_digits(at + 5, (uint32_t)month, 2);
    sl_write_digits(at + 8, (uint32_t)(day_of_year - days_before_month(year, month) + 1), 2);
}

sl_time_text sl_timestamp_format(sl_timestamp timestamp, int digits) {
    int64_t since_year_0 = timestamp.seconds + (int64_t)DAYS_BEFORE_1970 * SECONDS_PER_DAY;
    SL_ASSERT(since_year_0 >= 0 && timestamp.seconds <= LAST_SECOND && digits <= 9);
    uint32_t second_of_day = (uint32_t)(since_year_0 % SECONDS_PER_DAY);

    sl_time_text out = {.text = "0000-00-00T00:00:00."};
    write_date(out.text, since_year_0 / SECONDS_PER_DAY);
    sl_write_digits(out.text + 11, second_of_day / 3600, 2);
    sl_write_digits(out.text + 14, second_of_day / 60 % 60, 2);
    sl_write_digits(out.text + 17, second_of_day % 60, 2);
    sl_write_digits(out.text + 20, (uint32_t)timestamp.nanos, 9);
    if (digits == SL_TRIMMED)
        for (digits = 9; digits > 0 && out.text[19 + digits] == '0';)
            digits--;
    out.size = digits == 0 ? 19 : 20 + (size_t)digits;
    out.text[out.size++] = 'Z';
    out.text[out.size] = '\0';
    return out;
}
