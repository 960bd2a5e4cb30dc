#include "base/text/time_input.h"

#include <fnmatch.h>
#include <strings.h>

#define DIGITS "0123456789"
#define YEAR_FIRST "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"

enum { DATE_SIZE = sizeof "2026-01-02" - 1, MINUTE_SIZE = sizeof "2026-01-02T03:04" - 1 };

/* What follows the minutes and any seconds. */
static const char *zone_of(const char *text) {
    const char *rest = text + strnlen(text, MINUTE_SIZE);
    rest += strspn(rest, DIGITS ":.,");
    return rest + strspn(rest, " ");
}

/* With `zone` in place of its own. */
static bool parse_in(const char *text, const char *zone, sl_timestamp *timestamp) {
    sl_bytes local = sl_bytes_trim((sl_bytes){text, (size_t)(zone_of(text) - text)});
    bool is_utc = strcasecmp(zone, "UTC") == 0 || strcasecmp(zone, "GMT") == 0;
    SL_AUTO_FREE char *strict = sl_format(
        "%.*s%s%s", SL_SPAN(local), local.size == MINUTE_SIZE ? ":00" : "", is_utc ? "Z" : zone);
    char *comma = strchr(strict, ',');
    if (comma != NULL)
        *comma = '.';
    return sl_timestamp_parse(sl_text(strict), timestamp);
}

/* As 03/04/2026 and 3.4.26 do. */
static bool starts_with_day_or_month(const char *text) {
    size_t digits = strspn(text, DIGITS);
    return digits >= 1 && digits <= 2 && fnmatch("[-./][0-9]*", text + digits, 0) == 0;
}

/* Says what is wrong with a text that is not a time. Empty if it does not resemble one. */
static const char *cause_of(const char *text) {
    sl_timestamp timestamp;
    int64_t days;
    if (parse_in(text, "Z", &timestamp))
        return *zone_of(text) == '\0'
                   ? "the time has no zone, which is Z for UTC or an offset such as +01:00; "
                   : "the zone must be Z, UTC or an offset such as +01:00; ";
    if (sl_date_parse(sl_text(text), &days))
        return "the date has no time of day and no zone; ";
    if (fnmatch(YEAR_FIRST, text, 0) == 0 && !sl_date_parse((sl_bytes){text, DATE_SIZE}, &days))
        return "there is no such date, as year-month-day; ";
    if (starts_with_day_or_month(text))
        return "the day and the month could be either way round; ";
    if (*text != '\0' && text[strspn(text, DIGITS)] == '\0')
        return "a number could be a date, seconds or milliseconds; ";
    return "";
}

sl_status sl_time_input_read(const char *text, const char *words, sl_time *time, sl_error *err) {
    SL_AUTO_FREE char *trimmed = sl_bytes_dup(sl_bytes_trim(sl_text(text)));
    sl_timestamp timestamp;
    if (!parse_in(trimmed, zone_of(trimmed), &timestamp))
        return sl_fail(err, SL_FATAL,
                       "%swrite %sa date, time and zone such as \"2026-01-02T03:04:05Z\"",
                       cause_of(trimmed), words);
    if (!sl_timestamp_to_time(timestamp, time))
        return sl_fail(err, SL_FATAL, "the year must be from 1970 to 2261");
    return SL_OK;
}

bool sl_time_input_is(const char *text, const char *word) {
    sl_bytes trimmed = sl_bytes_trim(sl_text(text));
    return trimmed.size == strlen(word) && strncasecmp(trimmed.data, word, trimmed.size) == 0;
}
