#include "model/key.h"

#include <ctype.h>
#include <math.h>

#include "base/json/writer.h"
#include "base/text/decimal.h"
#include "base/text/timestamp.h"

typedef struct member {
    sl_bytes name;
    sl_json_kind kind;
    sl_bytes value; /* A string's content; otherwise as written. */
} member;

static sl_type_code type_of(sl_columns columns, sl_bytes name) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i].is_key && sl_bytes_equal(columns.items[i].name, name))
            return columns.items[i].type.code;
    return SL_TYPE_UNKNOWN;
}

static bool add_integer(sl_buffer *out, sl_bytes text) {
    int64_t number;
    if (!sl_bytes_to_int64(text, &number))
        return false;
    sl_buffer_add_char(out, '"');
    sl_buffer_add_int(out, number);
    sl_buffer_add_char(out, '"');
    return true;
}

static bool add_bool(sl_buffer *out, sl_bytes text) {
    sl_buffer_add(out, text);
    return sl_bytes_equal(text, SL_LITERAL("true")) || sl_bytes_equal(text, SL_LITERAL("false"));
}

static bool add_float(sl_buffer *out, sl_bytes text) {
    /* strtod needs a terminated copy, which borrows the end of the output. */
    size_t start = out->size;
    sl_buffer_add(out, text);
    char *copy = sl_buffer_text(out) + start, *end;
    double number = strtod(copy, &end);
    bool whole = text.size > 0 && end == copy + text.size;
    out->size = start;
    /* The two zeros are one key. */
    sl_json_add_double(out, number == 0 ? 0 : number);
    return whole;
}

static bool add_timestamp(sl_buffer *out, sl_bytes text) {
    sl_timestamp timestamp;
    if (!sl_timestamp_parse_value(text, &timestamp))
        return false;
    sl_time_text spelled = sl_timestamp_format(timestamp, SL_TRIMMED);
    sl_json_add_string(out, (sl_bytes){spelled.text, spelled.size});
    return true;
}

static bool add_numeric(sl_buffer *out, sl_bytes text) {
    sl_decimal number;
    if (!sl_decimal_parse(text, &number))
        return false;
    sl_buffer_add_char(out, '"');
    sl_decimal_add_text(out, &number);
    sl_buffer_add_char(out, '"');
    return true;
}

static void add_uuid(sl_buffer *out, sl_bytes text) {
    size_t start = out->size;
    sl_json_add_string(out, text);
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)tolower((unsigned char)out->data[i]);
}

/* Sources disagree on whether a BOOL or a number in a key is quoted, so both are taken. */
bool sl_key_add_value(sl_buffer *out, sl_json_kind kind, sl_bytes content, sl_type_code type) {
    switch (kind == SL_JSON_NULL ? SL_TYPE_UNKNOWN : type) {
    case SL_TYPE_INT64:
        return add_integer(out, content);
    case SL_TYPE_BOOL:
        return add_bool(out, content);
    case SL_TYPE_FLOAT64:
        return add_float(out, content);
    case SL_TYPE_TIMESTAMP:
        return add_timestamp(out, content);
    case SL_TYPE_NUMERIC:
        return add_numeric(out, content);
    case SL_TYPE_UUID:
        add_uuid(out, content);
        return true;
    case SL_TYPE_ENUM:
        if (add_integer(out, content))
            return true;
        __attribute__((fallthrough));
    default:
        if (kind == SL_JSON_STRING)
            sl_json_add_string(out, content);
        else
            sl_buffer_add(out, content);
        return true;
    }
}

static bool read_sorted(sl_bytes object, sl_buffer *scratch, member *members, size_t *count) {
    scratch->size = 0;
    sl_buffer_reserve(scratch, object.size);
    sl_json json = sl_json_scan(object);
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);) {
        member next = {.kind = value.kind};
        if (*count == SL_KEY_MAX_COLUMNS || !sl_json_content(&name, scratch, &next.name) ||
            !sl_json_content(&value, scratch, &next.value))
            return false;
        size_t at = (*count)++;
        for (; at > 0 && sl_bytes_compare(members[at - 1].name, next.name) > 0; at--)
            members[at] = members[at - 1];
        members[at] = next;
    }
    return sl_json_finish(&json);
}

sl_status sl_key_add(sl_buffer *out, sl_bytes object, sl_columns columns, sl_buffer *scratch,
                     sl_error *err) {
    member members[SL_KEY_MAX_COLUMNS];
    size_t count = 0;
    if (!read_sorted(object, scratch, members, &count))
        return sl_fail(err, SL_FATAL, "keys is not a JSON object of at most %d members",
                       SL_KEY_MAX_COLUMNS);
    sl_buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            sl_buffer_add_char(out, ',');
        sl_json_add_string(out, members[i].name);
        sl_buffer_add_char(out, ':');
        if (!sl_key_add_value(out, members[i].kind, members[i].value,
                              type_of(columns, members[i].name)))
            return sl_fail(err, SL_FATAL, "the value of key column %.*s does not fit its type",
                           SL_SPAN(members[i].name));
    }
    sl_buffer_add_char(out, '}');
    return SL_OK;
}
