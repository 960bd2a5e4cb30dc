/* Any name as one of ASCII letters, digits and underscores that does not start with a digit, which
 * is what Avro and protobuf allow. Thread: any. */
#pragma once

#include "base/bytes.h"

/* A name that is allowed stays as it is. In any other, each byte that is forbidden, a leading
 * digit, and an underscore that could be taken for the start of such an escape become _xHH. */
void sl_identifier_add(sl_buffer *out, sl_bytes name);
