/* Base64 as in section 4 of RFC 4648, for the hot path: Debian's libraries decode a byte or a group
 * at a time. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Adds the bytes. False, with nothing added, unless the text is padded and has no white space. */
SL_MUST_USE bool sl_base64_decode(sl_buffer *out, sl_bytes text);
