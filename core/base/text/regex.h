/* Regular expressions as Java reads them, for names that Kafka Connect has matched and rewritten
 * before. Syntax that PCRE2 would read otherwise is refused.
 *
 * Every call compiles its expression, so callers keep the answer for each name. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_REGEX_MAX_BYTES = 4096, SL_REGEX_MAX_STEPS = 1000000 };

/* Whether it matches all of the text, in any letter case. Fails if it is not valid, whatever the
 * text, or takes too many steps. */
SL_MUST_USE sl_status sl_regex_matches(sl_bytes regex, const char *text, bool *matches,
                                       sl_error *err);

/* A rewrite is "REGEX => REPLACEMENT". In the replacement, $1 and ${name} stand for groups, and a
 * backslash makes the next character literal. */
#define SL_REWRITE_ARROW "=>"

SL_MUST_USE sl_status sl_rewrite_check(const char *rewrite, sl_error *err);
/* If the expression matches all of the text, *result is what Matcher.replaceFirst gives; otherwise
 * NULL. Owns: the caller frees *result. */
SL_MUST_USE sl_status sl_rewrite_apply(const char *rewrite, const char *text, char **result,
                                       sl_error *err);
