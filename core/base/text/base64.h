/* Base64 as in section 4 of RFC 4648. Nettle encodes. Decoding is on the hot path, where Debian's
 * libraries are slow: they take a byte or a group at a time. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Adds the bytes. False, with nothing added, unless the text is padded and has no white space. */
SL_MUST_USE bool sl_base64_decode(sl_buffer *out, sl_bytes text);

void sl_base64_encode(sl_buffer *out, sl_bytes bytes);
/* With the alphabet for URLs and no padding, as in a JWT. */
void sl_base64url_encode(sl_buffer *out, sl_bytes bytes);
