/* Avro's binary and logical values as JSON strings. Those that return false have added nothing,
 * because the value has no such spelling. Thread: any. */
#pragma once

#include "base/bytes.h"

enum { SL_MAX_SPELLED_DECIMAL_BYTES = 512 };

void sl_spell_base64(sl_buffer *out, sl_bytes bytes);
/* These two take the years 0 to 9999. A tick is a second with `digits` digits after the point. */
SL_MUST_USE bool sl_spell_date(sl_buffer *out, int64_t days);
SL_MUST_USE bool sl_spell_timestamp(sl_buffer *out, int64_t ticks, int digits);
/* From big-endian two's complement of 1 to 512 bytes. As Spanner spells a NUMERIC: no exponent, and
 * no zeros at the end of the fraction. */
SL_MUST_USE bool sl_spell_decimal(sl_buffer *out, sl_bytes unscaled, size_t scale);
