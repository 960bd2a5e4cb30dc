/* The number by which BigQuery orders the changes of one row. It comes from the change's id alone,
 * so requests may be repeated, reordered, and spread over connections and tasks. Tables keep it, so
 * it is a stored format. Its four sections are hexadecimal:
 *
 *         a change                                              a row that was read at T
 *     1   the commit time in nanoseconds                        T
 *     2   the first 8 bytes of the transaction's id             all F, as a read at T
 *     3   the part of its sequence before a dash, or 0          includes the commits at T
 *     4   the rest of that in 10 digits, then its index in 6
 *
 * Decimal digits are copied as they are, since they keep their order when read as hexadecimal.
 * No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"

enum { SEQUENCE_BYTES = 4 * 16 + 3 };

/* False if the id has parts that do not fit. */
SL_MUST_USE bool sequence_of(sl_bytes id, int64_t commit_micros, char out[SEQUENCE_BYTES]);
