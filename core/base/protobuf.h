/* A bounds-checked cursor over a protobuf message, which copies nothing and never recurses; and
 * writers of single fields, for a message that has no fixed type.
 * Owns: nothing; fields point into the message. Thread: one user per cursor. */
#pragma once

#include "base/varint.h"

typedef enum sl_wire_type {
    SL_WIRE_VARINT = 0,
    SL_WIRE_FIXED64 = 1,
    SL_WIRE_BYTES = 2,
    SL_WIRE_FIXED32 = 5,
} sl_wire_type;

/* Matching on the whole tag makes a field of the wrong type an unknown one, as protobuf does. */
#define SL_WIRE_TAG(number, type) ((number) << 3 | (type))

typedef struct sl_wire_field {
    uint64_t tag;
    uint64_t varint;
    sl_bytes bytes; /* Of every type but a varint. */
} sl_wire_field;

typedef struct sl_wire {
    sl_bytes rest;
    bool failed;
} sl_wire;

static inline sl_wire sl_wire_scan(sl_bytes message) {
    return (sl_wire){.rest = message};
}

SL_INLINE bool sl_wire_take_field(sl_bytes *in, sl_wire_field *field) {
    *field = (sl_wire_field){0};
    if (!sl_varint_take(in, &field->tag))
        return false;
    uint64_t size;
    switch (field->tag & 7) {
    case SL_WIRE_BYTES:
        if (!sl_varint_take(in, &size))
            return false;
        break;
    case SL_WIRE_VARINT:
        return sl_varint_take(in, &field->varint);
    case SL_WIRE_FIXED64:
        size = 8;
        break;
    case SL_WIRE_FIXED32:
        size = 4;
        break;
    default:
        return false;
    }
    return sl_bytes_take(in, size, &field->bytes);
}

/* False at the end, and on damage, which sets `failed`. */
SL_INLINE bool sl_wire_next(sl_wire *wire, sl_wire_field *field) {
    if (wire->rest.size == 0)
        return false;
    if (SL_UNLIKELY(!sl_wire_take_field(&wire->rest, field))) {
        *wire = (sl_wire){.failed = true};
        return false;
    }
    return true;
}

/* Moves to the next string, bytes or message field with this number. */
SL_INLINE bool sl_wire_next_bytes(sl_wire *wire, uint64_t number, sl_bytes *bytes) {
    for (sl_wire_field field; sl_wire_next(wire, &field);) {
        if (field.tag == SL_WIRE_TAG(number, SL_WIRE_BYTES)) {
            *bytes = field.bytes;
            return true;
        }
    }
    return false;
}

/* The first such field of a message; empty if there is none. */
static inline sl_bytes sl_wire_find(sl_bytes message, uint64_t number) {
    sl_wire wire = sl_wire_scan(message);
    sl_bytes found;
    return sl_wire_next_bytes(&wire, number, &found) ? found : SL_LITERAL("");
}

SL_INLINE void sl_wire_add_varint(sl_buffer *out, uint32_t number, uint64_t value) {
    sl_varint_add(out, SL_WIRE_TAG(number, SL_WIRE_VARINT));
    sl_varint_add(out, value);
}

/* Starts a string, bytes or message field. The caller adds its `size` bytes. */
SL_INLINE void sl_wire_add_length(sl_buffer *out, uint32_t number, size_t size) {
    sl_varint_add(out, SL_WIRE_TAG(number, SL_WIRE_BYTES));
    sl_varint_add(out, size);
}

SL_INLINE void sl_wire_add_bytes(sl_buffer *out, uint32_t number, sl_bytes bytes) {
    sl_wire_add_length(out, number, bytes.size);
    sl_buffer_add(out, bytes);
}
