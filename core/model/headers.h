/* A message's headers, packed into bytes. Each is a name and a value, and each of those is its size
 * in four bytes, in the machine's order, and then its bytes. Thread: any. */
#pragma once

#include "base/bytes.h"

/* A value with NULL data is a NULL, and stays distinct from an empty one. */
void sl_headers_add(sl_buffer *headers, sl_bytes name, sl_bytes value);
/* Takes the first header off *rest. False if there is none. The results point into *rest. */
bool sl_headers_next(sl_bytes *rest, sl_bytes *name, sl_bytes *value);
