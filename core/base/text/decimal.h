/* Decimal numbers of up to 128 digits, kept exact. Thread: any. */
#pragma once

#include "base/bytes.h"

/* 0.digits times ten to the power of `point`, with no zero at either end of digits. */
typedef struct sl_decimal {
    bool negative;
    int64_t count, point;
    char digits[128];
} sl_decimal;

/* Takes plain and scientific notation. */
SL_MUST_USE bool sl_decimal_parse(sl_bytes text, sl_decimal *number);
/* With no exponent and no spare zeros. */
void sl_decimal_add_text(sl_buffer *out, const sl_decimal *number);

enum { SL_DECIMAL_PRECISION = 38, SL_DECIMAL_SCALE = 9, SL_DECIMAL_MAX_BYTES = 16 };

/* Whether the text is a decimal(38,9) that sl_decimal_add_text would spell just so, as Spanner's
 * nearly always is. It costs a fraction of parsing. */
bool sl_decimal_is_canonical(sl_bytes text);

/* Gives what strtod would, at a fraction of its cost, for up to 15 digits with no exponent. False
 * for any other text. */
SL_MUST_USE bool sl_decimal_read_short(sl_bytes text, double *value);

/* Writes the number times 10^9 as big-endian two's complement, in as few bytes as hold it, and
 * gives their count: 0 if it is not a decimal(38,9). */
size_t sl_decimal_to_bytes(const sl_decimal *number, char bytes[SL_DECIMAL_MAX_BYTES]);
