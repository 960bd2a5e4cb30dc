/* A message's headers, packed into bytes. Each is a name and a value, and each of those is its size
 * in four bytes, in the machine's order, and then its bytes. Thread: any. */
#pragma once

#include "base/bytes.h"

/* A value with NULL data is a NULL, and stays distinct from an empty one. */
void sl_headers_add(sl_buffer *headers, sl_bytes name, sl_bytes value);
/* For a value that the caller writes in place. sl_headers_start adds a header that is NULL. Given
 * its result, sl_headers_finish makes all that has been added since that header's value. */
size_t sl_headers_start(sl_buffer *headers, sl_bytes name);
void sl_headers_finish(sl_buffer *headers, size_t start);

/* Takes the first header off *rest. False if there is none. The results point into *rest. */
bool sl_headers_next(sl_bytes *rest, sl_bytes *name, sl_bytes *value);
