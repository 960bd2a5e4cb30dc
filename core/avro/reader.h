/* Avro's binary encoding, read without trust. Each function takes one value from the front of *in.
 * Owns: the bytes that they give borrow from *in. Thread: any. */
#pragma once

#include <inttypes.h>

#include "base/error.h"
#include "base/varint.h"

/* These two are for a caller that needs no reason. False if the value is cut off or malformed. */

SL_INLINE SL_MUST_USE bool sl_avro_try_long(sl_bytes *in, int64_t *value) {
    uint64_t zigzag;
    if (!sl_varint_take(in, &zigzag))
        return false;
    *value = sl_unzigzag(zigzag);
    return true;
}

SL_INLINE SL_MUST_USE bool sl_avro_try_bytes(sl_bytes *in, sl_bytes *bytes) {
    int64_t size;
    return sl_avro_try_long(in, &size) && sl_bytes_take(in, (uint64_t)size, bytes);
}

SL_INLINE SL_MUST_USE sl_status sl_avro_take_long(sl_bytes *in, int64_t *value, sl_error *err) {
    if (!sl_avro_try_long(in, value))
        return sl_fail(err, SL_FATAL, "an integer is cut off or too long");
    return SL_OK;
}

SL_INLINE SL_MUST_USE sl_status sl_avro_take_int(sl_bytes *in, int64_t *value, sl_error *err) {
    SL_TRY(sl_avro_take_long(in, value, err));
    if (*value < INT32_MIN || *value > INT32_MAX)
        return sl_fail(err, SL_FATAL, "%" PRId64 " does not fit in an int", *value);
    return SL_OK;
}

/* A float or a double too. */
SL_INLINE SL_MUST_USE sl_status sl_avro_take_fixed(sl_bytes *in, uint64_t size, sl_bytes *bytes,
                                                   sl_error *err) {
    if (!sl_bytes_take(in, size, bytes))
        return sl_fail(err, SL_FATAL, "a value of %" PRId64 " bytes does not fit in the block",
                       (int64_t)size);

    return SL_OK;
}

/* A string too. */
SL_INLINE SL_MUST_USE sl_status sl_avro_take_bytes(sl_bytes *in, sl_bytes *bytes, sl_error *err) {
    int64_t size = 0;
    SL_TRY(sl_avro_take_long(in, &size, err));
    return sl_avro_take_fixed(in, (uint64_t)size, bytes, err);
}

SL_INLINE SL_MUST_USE sl_status sl_avro_take_boolean(sl_bytes *in, bool *value, sl_error *err) {
    sl_bytes byte = SL_LITERAL("");
    SL_TRY(sl_avro_take_fixed(in, 1, &byte, err));
    if ((uint8_t)byte.data[0] > 1)
        return sl_fail(err, SL_FATAL, "a boolean is neither 0 nor 1");
    *value = byte.data[0] == 1;
    return SL_OK;
}

/* How many of an array's or a map's items come next; 0 at their end. The caller bounds it, and
 * refuses the negative one that damage can give. */
SL_INLINE SL_MUST_USE sl_status sl_avro_take_count(sl_bytes *in, int64_t *count, sl_error *err) {
    SL_TRY(sl_avro_take_long(in, count, err));
    if (*count >= 0 || *count == INT64_MIN)
        return SL_OK;
    int64_t ignored_size;
    *count = -*count;
    return sl_avro_take_long(in, &ignored_size, err);
}
