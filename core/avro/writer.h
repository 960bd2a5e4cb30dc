/* Avro's binary encoding, written directly. Each function writes at `at`, where the caller has
 * made room, and returns the end. Thread: any. */
#pragma once

#include "base/varint.h"

/* The most that any one value takes beyond its text, a union's branch included. */
enum { SL_AVRO_MAX_OVERHEAD = 1 + SL_VARINT_MAX_BYTES };

/* An int too. */
static inline char *sl_avro_long(char *at, int64_t value) {
    return sl_varint_put(at, sl_zigzag(value));
}

static inline char *sl_avro_boolean(char *at, bool value) {
    *at = (char)value;
    return at + 1;
}

static inline char *sl_avro_string(char *at, sl_bytes text) {
    return mempcpy(sl_avro_long(at, (int64_t)text.size), text.data, text.size);
}

/* ["null", "string"]: null if text has no data. */
static inline char *sl_avro_optional_string(char *at, sl_bytes text) {
    at = sl_avro_long(at, text.data != NULL);
    return text.data != NULL ? sl_avro_string(at, text) : at;
}
