/* BigQuery's JSON type keeps a number as a 64-bit integer or a double, and rounds any other in
 * silence. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Whether each number in a valid document would keep its value. Overwrites `scratch`. */
bool json_numbers_survive(sl_bytes document, sl_buffer *scratch);
