/* Patterns that name tables and columns in settings. Letter case is ignored, and * stands for any
 * text. A column pattern is Table.Column, or Column alone for every table. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* In front of a pattern, says that it need not match anything yet. Matching ignores it. */
#define SL_FUTURE_PREFIX "future:"

bool sl_pattern_is_for_future(sl_bytes pattern);
/* Owns: the caller. */
char *sl_pattern_without_prefix(sl_bytes pattern);

/* A table pattern may also be a regular expression between slashes, which must match the whole
 * name. */
SL_MUST_USE sl_status sl_table_pattern_check(const char *pattern, sl_error *err);
bool sl_table_matches(const char *pattern, const char *table);
/* The first of the patterns that matches, or NULL. */
const char *sl_table_find_match(sl_strings patterns, const char *table);

/* With a NULL column: whether the pattern speaks of this table at all. */
bool sl_column_matches(sl_bytes pattern, const char *table, const char *column);
bool sl_column_matches_any(sl_strings patterns, const char *table, const char *column);
/* Whether a column's pattern spells out its table, with no wildcard. */
bool sl_column_pattern_has_one_table(sl_bytes pattern);
