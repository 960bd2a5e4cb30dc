/* google.protobuf.Value, read in place. Owns: nothing. Thread: any. */
#pragma once

#include "base/protobuf.h"

/* Numbered as the fields of Value. */
typedef enum sl_value_kind {
    SL_VALUE_INVALID = 0, /* Damaged, or of a kind that Spanner does not send. */
    SL_VALUE_NULL = 1,
    SL_VALUE_NUMBER = 2,
    SL_VALUE_STRING = 3,
    SL_VALUE_BOOL = 4,
    SL_VALUE_LIST = 6,
} sl_value_kind;

enum { SL_LIST_VALUES_FIELD = 1 };

typedef struct sl_value {
    sl_value_kind kind;
    bool flag;
    sl_bytes bytes; /* A string's text, unchecked; a list's ListValue; a number's eight bytes. */
} sl_value;

SL_INLINE sl_value sl_value_read(sl_bytes message) {
    sl_wire_field field;
    if (message.size > 0 && sl_wire_take_field(&message, &field) && message.size == 0) {
        switch (field.tag) {
        case SL_WIRE_TAG(SL_VALUE_STRING, SL_WIRE_BYTES):
        case SL_WIRE_TAG(SL_VALUE_LIST, SL_WIRE_BYTES):
        case SL_WIRE_TAG(SL_VALUE_BOOL, SL_WIRE_VARINT):
        case SL_WIRE_TAG(SL_VALUE_NULL, SL_WIRE_VARINT):
        case SL_WIRE_TAG(SL_VALUE_NUMBER, SL_WIRE_FIXED64):
            return (sl_value){(sl_value_kind)(field.tag >> 3), field.varint != 0, field.bytes};
        default:
            break;
        }
    }
    return (sl_value){.kind = SL_VALUE_INVALID};
}

/* A cursor over a list. NULL counts as an empty one, and any other kind as a damaged one. */
static inline sl_wire sl_list_scan(sl_value list) {
    if (list.kind == SL_VALUE_LIST)
        return sl_wire_scan(list.bytes);
    return (sl_wire){.failed = list.kind != SL_VALUE_NULL};
}

/* Most elements are short strings, whose four bytes of tags and lengths can be checked at once. */
SL_INLINE bool sl_list_take_short_string(sl_wire *list, sl_value *element) {
    enum { PREFIX_BYTES = 4, LONGEST = 0x7F - 2 };
    if (list->rest.size < PREFIX_BYTES)
        return false;
    const uint8_t *prefix = (const uint8_t *)list->rest.data;
    size_t size = prefix[3];
    if (prefix[0] != SL_WIRE_TAG(SL_LIST_VALUES_FIELD, SL_WIRE_BYTES) || prefix[1] != size + 2 ||
        prefix[2] != SL_WIRE_TAG(SL_VALUE_STRING, SL_WIRE_BYTES) || size > LONGEST ||
        size > list->rest.size - PREFIX_BYTES)
        return false;
    *element = (sl_value){.kind = SL_VALUE_STRING, .bytes = {list->rest.data + PREFIX_BYTES, size}};
    list->rest = sl_bytes_after(list->rest, PREFIX_BYTES + size);
    return true;
}

SL_INLINE bool sl_list_next(sl_wire *list, sl_value *element) {
    if (sl_list_take_short_string(list, element))
        return true;
    sl_bytes message;
    if (!sl_wire_next_bytes(list, SL_LIST_VALUES_FIELD, &message))
        return false;
    *element = sl_value_read(message);
    return true;
}

/* Adds a value in the JSON spelling of a change record's. False if it is damaged. */
SL_MUST_USE bool sl_value_add_json(sl_buffer *out, sl_value value);
