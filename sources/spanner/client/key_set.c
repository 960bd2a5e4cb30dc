#include "spanner/client/key_set.h"

#include <endian.h>

#include "base/json/scanner.h"
#include "model/key_order.h"
#include "spanner/client/value.h"

enum { READ_KEY_SET_FIELD = 6, KEY_SET_KEYS_FIELD = 1, KEY_SET_RANGES_FIELD = 2 };
enum {
    RANGE_START_CLOSED_FIELD = 1,
    RANGE_START_OPEN_FIELD = 2,
    RANGE_END_CLOSED_FIELD = 3,
    RANGE_END_OPEN_FIELD = 4
};

static void add_varint(sl_buffer *out, uint64_t value) {
    out->size =
        (size_t)(sl_varint_put(sl_buffer_reserve(out, SL_VARINT_MAX_BYTES), value) - out->data);
}

static void add_field(sl_buffer *out, uint64_t number, sl_bytes content) {
    add_varint(out, SL_WIRE_TAG(number, SL_WIRE_BYTES));
    add_varint(out, content.size);
    sl_buffer_add(out, content);
}

/* `content` is followed by something that is not part of a number. */
static void add_value(sl_buffer *out, sl_json_kind kind, sl_bytes content) {
    if (kind == SL_JSON_STRING) {
        add_field(out, SL_VALUE_STRING, content);
    } else if (kind == SL_JSON_NUMBER) {
        union {
            double number;
            uint64_t bits;
        } wide = {strtod(content.data, NULL)};
        add_varint(out, SL_WIRE_TAG(SL_VALUE_NUMBER, SL_WIRE_FIXED64));
        sl_buffer_add(out, (sl_bytes){(char *)&(uint64_t){htole64(wide.bits)}, sizeof wide.bits});
    } else {
        add_varint(out, kind == SL_JSON_NULL ? SL_WIRE_TAG(SL_VALUE_NULL, SL_WIRE_VARINT)
                                             : SL_WIRE_TAG(SL_VALUE_BOOL, SL_WIRE_VARINT));
        add_varint(out, kind == SL_JSON_TRUE);
    }
}

static bool add_key_part(sl_buffer *list, sl_bytes key, sl_bytes column) {
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    SL_AUTO(sl_buffer_free) sl_buffer message = {0};
    sl_json json = sl_json_scan(key);
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);) {
        sl_bytes text;
        if (sl_json_content(&name, &scratch, &text) && sl_bytes_equal(text, column) &&
            sl_json_content(&value, &scratch, &text)) {
            add_value(&message, value.kind, text);
            add_field(list, SL_LIST_VALUES_FIELD, sl_buffer_bytes(&message));
            return true;
        }
    }
    return false;
}

static bool add_key(sl_buffer *out, uint64_t field, sl_bytes key, sl_columns key_columns) {
    SL_AUTO(sl_buffer_free) sl_buffer list = {0};
    for (size_t part = 0; part < key_columns.count; part++)
        if (!add_key_part(&list, key, key_columns.items[part].name))
            return false;
    add_field(out, field, sl_buffer_bytes(&list));
    return true;
}

bool sl_key_set_add(sl_buffer *out, const sl_mod *mods, size_t count, sl_columns key_columns) {
    SL_AUTO(sl_buffer_free) sl_buffer set = {0};
    for (size_t i = 0; i < count; i++)
        if (!add_key(&set, KEY_SET_KEYS_FIELD, mods[i].key, key_columns))
            return false;
    add_field(out, READ_KEY_SET_FIELD, sl_buffer_bytes(&set));
    return true;
}

/* A closed end with no key parts is a prefix of every key. */
static bool add_range(sl_buffer *out, uint64_t start, sl_bytes first, uint64_t end, sl_bytes last,
                      sl_columns key_columns) {
    SL_AUTO(sl_buffer_free) sl_buffer range = {0};
    SL_AUTO(sl_buffer_free) sl_buffer set = {0};
    if (!add_key(&range, first.size > 0 ? start : RANGE_START_CLOSED_FIELD, first,
                 first.size > 0 ? key_columns : (sl_columns){0}) ||
        !add_key(&range, end, last, last.size > 0 ? key_columns : (sl_columns){0}))
        return false;
    add_field(&set, KEY_SET_RANGES_FIELD, sl_buffer_bytes(&range));
    add_field(out, READ_KEY_SET_FIELD, sl_buffer_bytes(&set));
    return true;
}

bool sl_key_set_add_after(sl_buffer *out, sl_bytes key, sl_columns key_columns) {
    return add_range(out, RANGE_START_OPEN_FIELD, key, RANGE_END_CLOSED_FIELD, SL_LITERAL(""),
                     key_columns);
}

bool sl_key_set_add_range(sl_buffer *out, sl_bytes after, sl_bytes through,
                          sl_columns key_columns) {
    uint64_t start =
        sl_bound_is_before_row(after) ? RANGE_START_CLOSED_FIELD : RANGE_START_OPEN_FIELD;
    uint64_t end = sl_bound_is_before_row(through) ? RANGE_END_OPEN_FIELD : RANGE_END_CLOSED_FIELD;
    return add_range(out, start, sl_bound_key(after), end, sl_bound_key(through), key_columns);
}
