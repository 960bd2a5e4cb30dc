/* JSON values, appended to a buffer, each in one fixed spelling. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Quoted. Escapes only the quote, the backslash and control characters: as \b \f \n \r \t where
 * JSON has those, else as \u00xx. A byte that is not valid UTF-8 becomes U+FFFD. */
void sl_json_add_string(sl_buffer *out, sl_bytes text);
/* The fewest digits that read back as the same value; "NaN", "Infinity" and "-Infinity" as
 * strings. */
void sl_json_add_double(sl_buffer *out, double value);
void sl_json_add_float(sl_buffer *out, float value);

static inline void sl_json_add_bool(sl_buffer *out, bool value) {
    sl_buffer_add(out, value ? SL_LITERAL("true") : SL_LITERAL("false"));
}
/* Spells a finite number as %.15g does, at a fraction of the cost, if that is exact and needs no
 * exponent. Otherwise adds nothing. */
SL_MUST_USE bool sl_json_add_short_decimal(sl_buffer *out, double value);
/* Adds a string that is all printable ASCII and needs no escape. Otherwise adds nothing. */
SL_MUST_USE bool sl_json_add_plain_string(sl_buffer *out, sl_bytes text);
/* Adds a UTF-16 code unit's one-letter escape, or else \uXXXX in the 16 digits of `hex`. */
void sl_json_add_escape(sl_buffer *out, uint16_t unit, const char *hex);
