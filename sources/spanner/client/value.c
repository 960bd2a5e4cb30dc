#include "spanner/client/value.h"

#include <endian.h>

#include "base/json/writer.h"
#include "base/text/utf8.h"

enum { MAX_DEPTH = 32 };

static bool add_json(sl_buffer *out, sl_value value, int depth);

static bool add_list(sl_buffer *out, sl_value value, int depth) {
    sl_wire list = sl_list_scan(value);
    sl_buffer_add_char(out, '[');
    for (sl_value element; sl_list_next(&list, &element);) {
        if (out->data[out->size - 1] != '[')
            sl_buffer_add_char(out, ',');
        if (!add_json(out, element, depth + 1))
            return false;
    }
    sl_buffer_add_char(out, ']');
    return !list.failed;
}

static bool add_json(sl_buffer *out, sl_value value, int depth) {
    union {
        uint64_t bits;
        double number;
    } wide;
    switch (value.kind) {
    case SL_VALUE_NULL:
        sl_buffer_add(out, SL_LITERAL("null"));
        return true;
    case SL_VALUE_BOOL:
        sl_json_add_bool(out, value.flag);
        return true;
    case SL_VALUE_NUMBER:
        memcpy(&wide.bits, value.bytes.data, sizeof wide.bits);
        wide.bits = le64toh(wide.bits);
        sl_json_add_double(out, wide.number);
        return true;
    case SL_VALUE_STRING:
        sl_json_add_string(out, value.bytes);
        return sl_utf8_valid(value.bytes);
    case SL_VALUE_LIST:
        return depth < MAX_DEPTH && add_list(out, value, depth);
    case SL_VALUE_INVALID:
        break;
    }
    return false;
}

bool sl_value_add_json(sl_buffer *out, sl_value value) {
    return add_json(out, value, 0);
}
