/* A set of a table's rows, as ranges of keys. No I/O. Thread: one user at a time. */
#pragma once

#include "model/key_order.h"

/* In order, apart from each other, and none empty. Owns its ranges. A zeroed one is empty. */
typedef SL_VECTOR(sl_key_range) sl_key_ranges;

/* Whether ranges that came from elsewhere are as the type requires. */
bool sl_key_ranges_are_sound(const sl_key_ranges *ranges);

bool sl_key_ranges_have(const sl_key_ranges *ranges, sl_bytes bound);
/* Each takes the rows after one bound, up to and including the other. Neither may point into the
 * set. */
void sl_key_ranges_add(sl_key_ranges *ranges, sl_bytes after, sl_bytes through);
void sl_key_ranges_remove(sl_key_ranges *ranges, sl_bytes after, sl_bytes through);

void sl_key_ranges_add_all(sl_key_ranges *ranges, const sl_key_ranges *more);
/* Takes the first range out of a set that has one. Owns: the caller. */
sl_key_range sl_key_ranges_take_first(sl_key_ranges *ranges);
void sl_key_ranges_free(sl_key_ranges *ranges);
