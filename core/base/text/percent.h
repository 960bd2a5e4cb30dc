/* Percent-encoding, for URLs and for names that must hold any text. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Whether a byte stays as it is. */
typedef bool sl_byte_test(uint8_t byte);

/* ASCII letters and digits, and -._~ as in RFC 3986. */
bool sl_is_unreserved(uint8_t byte);

/* Adds the text, with each byte that is not plain as %XX. With a NULL test, none is plain. */
void sl_percent_encode(sl_buffer *out, sl_bytes text, sl_byte_test *is_plain);
