/* Parquet's code for levels and dictionary indexes: a hybrid of runs of one repeated number, and
 * groups of eight numbers packed into `width` bits each. Thread: any. */
#pragma once

#include "base/bytes.h"

enum { SL_HYBRID_MAX_WIDTH = 16 };

/* The bits that numbers up to `largest` need. At least 1. */
static inline unsigned sl_hybrid_width(size_t largest) {
    return 64 - (unsigned)__builtin_clzll(largest | 1);
}

void sl_hybrid_encode(sl_buffer *out, const uint16_t *numbers, size_t count, unsigned width);
/* False unless `in` is exactly `count` numbers. They may be wider than `width`, if it is damaged.
 */
SL_MUST_USE bool sl_hybrid_decode(sl_bytes in, uint16_t *numbers, size_t count, unsigned width);

/* The packing alone, lowest bit first, which is how booleans are stored. */
void sl_bits_pack(sl_buffer *out, const uint16_t *numbers, size_t count, unsigned width);
/* Takes the numbers from the front of *in. False if it is too short. */
SL_MUST_USE bool sl_bits_unpack(sl_bytes *in, uint16_t *numbers, size_t count, unsigned width);
