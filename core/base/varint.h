/* Base-128 integers, plain as in protobuf and zigzag as in Avro. Thread: any. */
#pragma once

#include "base/bytes.h"

enum { SL_VARINT_MAX_BYTES = 10 };

/* Writes at most SL_VARINT_MAX_BYTES, and returns the end. */
static inline char *sl_varint_put(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static inline void sl_varint_add(sl_buffer *out, uint64_t value) {
    char *end = sl_varint_put(sl_buffer_reserve(out, SL_VARINT_MAX_BYTES), value);
    out->size = (size_t)(end - out->data);
}

/* Takes one from the front of *in. False if it is cut off or too long. */
SL_INLINE SL_MUST_USE bool sl_varint_take(sl_bytes *in, uint64_t *value) {
    if (in->size > 0 && (uint8_t)in->data[0] < 0x80) { /* Most tags and lengths. */
        *value = (uint8_t)in->data[0];
        *in = sl_bytes_after(*in, 1);
        return true;
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < in->size && i < SL_VARINT_MAX_BYTES; i++) {
        uint8_t byte = (uint8_t)in->data[i];
        sum |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *in = sl_bytes_after(*in, i + 1);
            *value = sum;
            return true;
        }
    }
    return false;
}

static inline uint64_t sl_zigzag(int64_t value) {
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t sl_unzigzag(uint64_t value) {
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}
