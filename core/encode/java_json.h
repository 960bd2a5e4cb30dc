/* The habits of Java and Jackson that show in Debezium's keys. A key's bytes choose its partition,
 * and its place in a compacted topic, so an equal value is not enough. Thread: any. */
#pragma once

#include "base/bytes.h"

/* How many buckets a HashMap has after `names` (distinct, valid UTF-8) were put in one by one. */
uint32_t sl_java_map_buckets(const sl_bytes *names, size_t count);
/* Fills `order` with the indexes of `names`, as a HashMap with that many buckets would list them.
 * Exact unless nine of them share a bucket of 64 or more. */
void sl_java_map_order(const sl_bytes *names, size_t count, uint32_t buckets, size_t *order);

/* Valid UTF-8, quoted as Jackson does: hex digits in upper case, and a character beyond U+FFFF as
 * two escapes. */
void sl_java_add_string(sl_buffer *out, sl_bytes text);

/* As Double.toString and Float.toString give them since Java 19: 1.0, 0.001, 1.0E7. Jackson quotes
 * the values that are not finite. */
void sl_java_add_double(sl_buffer *out, double value);
void sl_java_add_float(sl_buffer *out, float value);
