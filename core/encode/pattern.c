#include "encode/pattern.h"

#include <fnmatch.h>

#include "base/os/log.h"
#include "base/text/regex.h"

bool sl_pattern_is_for_future(sl_bytes pattern) {
    return sl_bytes_start_with(pattern, SL_LITERAL(SL_FUTURE_PREFIX));
}

char *sl_pattern_without_prefix(sl_bytes pattern) {
    if (sl_pattern_is_for_future(pattern))
        pattern = sl_bytes_trim(sl_bytes_after(pattern, strlen(SL_FUTURE_PREFIX)));
    return sl_bytes_dup(pattern);
}

static sl_status match_table(const char *written, const char *table, bool *matches, sl_error *err) {
    SL_AUTO_FREE char *pattern = sl_pattern_without_prefix(sl_text(written));
    size_t size = strlen(pattern);
    if (size >= 2 && pattern[0] == '/' && pattern[size - 1] == '/')
        return sl_regex_matches((sl_bytes){pattern + 1, size - 2}, table, matches, err);
    *matches = fnmatch(pattern, table, FNM_CASEFOLD) == 0;
    return SL_OK;
}

sl_status sl_table_pattern_check(const char *pattern, sl_error *err) {
    bool ignored;
    return match_table(pattern, "", &ignored, err);
}

bool sl_table_matches(const char *pattern, const char *table) {
    bool matches = false;
    sl_error err;
    if (match_table(pattern, table, &matches, &err) != SL_OK)
        sl_log(NULL, SL_LOG_WARN, "%s is taken not to match table %s: %s", pattern, table,
               err.message);
    return matches;
}

const char *sl_table_find_match(sl_strings patterns, const char *table) {
    for (size_t i = 0; i < patterns.count; i++)
        if (sl_table_matches(patterns.items[i], table))
            return patterns.items[i];
    return NULL;
}

bool sl_column_matches(sl_bytes pattern, const char *table, const char *column) {
    SL_AUTO_FREE char *text = sl_pattern_without_prefix(pattern);
    char *dot = strrchr(text, '.');
    if (dot != NULL) {
        *dot = '\0';
        if (fnmatch(text, table, FNM_CASEFOLD) != 0)
            return false;
    }
    return column == NULL || fnmatch(dot != NULL ? dot + 1 : text, column, FNM_CASEFOLD) == 0;
}

bool sl_column_matches_any(sl_strings patterns, const char *table, const char *column) {
    for (size_t i = 0; i < patterns.count; i++)
        if (sl_column_matches(sl_text(patterns.items[i]), table, column))
            return true;
    return false;
}

bool sl_column_pattern_has_one_table(sl_bytes pattern) {
    const char *dot = memrchr(pattern.data, '.', pattern.size);
    return dot != NULL && memchr(pattern.data, '*', (size_t)(dot - pattern.data)) == NULL;
}
