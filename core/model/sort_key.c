#include "model/sort_key.h"

#include <ctype.h>
#include <math.h>

#include "base/text/decimal.h"
#include "base/text/timestamp.h"

#define SIGN_BIT (UINT64_C(1) << 63)

bool sl_type_is_sortable(const sl_column_type *type) {
    return !type->is_array && type->code != SL_TYPE_JSON && type->code != SL_TYPE_PROTO &&
           type->code != SL_TYPE_STRUCT && type->code != SL_TYPE_UNKNOWN;
}

static bool add_integer(sl_buffer *out, sl_bytes text) {
    int64_t value;
    if (!sl_bytes_to_int64(text, &value))
        return false;
    sl_buffer_add_hex(out, (uint64_t)value ^ SIGN_BIT, 16);
    return true;
}

static bool add_float(sl_buffer *out, sl_bytes text, bool nan_is_last) {
    /* strtod needs a terminated copy, which borrows the room at the end of the output. */
    char *copy = sl_buffer_reserve(out, text.size + 1), *end;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    union {
        double number;
        uint64_t bits;
    } value = {strtod(copy, &end)};
    bool is_whole = text.size > 0 && end == copy + text.size;
    sl_buffer_add_hex(out,
                      isnan(value.number) ? (nan_is_last ? UINT64_MAX : 0)
                      : value.number < 0  ? ~value.bits
                                          : value.bits | SIGN_BIT,
                      16);
    return is_whole;
}

static bool add_decimal(sl_buffer *out, sl_bytes text) {
    if (sl_bytes_equal(text, SL_LITERAL("NaN"))) {
        sl_buffer_add_char(out, '3');
        return true;
    }
    sl_decimal number;
    if (!sl_decimal_parse(text, &number))
        return false;
    /* The sign, then the magnitude, which a negative number has upside down. */
    sl_buffer_add_char(out, (char)(number.negative ? '0' : number.count == 0 ? '1' : '2'));
    sl_buffer_add_hex(out, (uint64_t)(0x8000 + (number.negative ? -number.point : number.point)),
                      4);
    for (int64_t i = 0; i < number.count; i++)
        sl_buffer_add_char(
            out, (char)(number.negative ? '0' + '9' - number.digits[i] : number.digits[i]));
    if (number.negative)
        sl_buffer_add_char(out, 'z');
    return true;
}

static bool add_timestamp(sl_buffer *out, sl_bytes text) {
    sl_timestamp timestamp;
    if (!sl_timestamp_parse_value(text, &timestamp))
        return false;
    sl_time_text spelled = sl_timestamp_format(timestamp, 9);
    sl_buffer_add(out, (sl_bytes){spelled.text, spelled.size});
    return true;
}

/* The values of base64's letters are the bits in order, so it need not be decoded. */
static bool add_base64(sl_buffer *out, sl_bytes text) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < text.size && text.data[i] != '='; i++) {
        const char *letter = memchr(letters, text.data[i], sizeof letters - 1);
        if (letter == NULL)
            return false;
        sl_buffer_add_hex(out, (uint64_t)(letter - letters), 2);
    }
    return true;
}

static bool add_body(sl_buffer *out, sl_type_code type, sl_bytes text, bool nan_is_last) {
    int64_t days;
    switch (type) {
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return add_integer(out, text);
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return add_float(out, text, nan_is_last);
    case SL_TYPE_NUMERIC:
    case SL_TYPE_PG_NUMERIC:
        return add_decimal(out, text);
    case SL_TYPE_TIMESTAMP:
        return add_timestamp(out, text);
    case SL_TYPE_BYTES:
        return add_base64(out, text);
    case SL_TYPE_DATE:
        sl_buffer_add(out, text);
        return sl_date_parse(text, &days);
    case SL_TYPE_UUID:
        for (size_t i = 0; i < text.size; i++)
            sl_buffer_add_char(out, (char)tolower((unsigned char)text.data[i]));
        return text.size == strlen("00000000-0000-0000-0000-000000000000");
    default: /* A STRING sorts by its bytes, and so do false and true. */
        for (size_t i = 0; i < text.size; i++)
            sl_buffer_add_hex(out, (uint8_t)text.data[i], 2);
        return true;
    }
}

bool sl_sort_key_add(sl_buffer *out, sl_type_code type, sl_bytes text, bool nan_is_last) {
    bool is_sound = add_body(out, type, text, nan_is_last);
    sl_buffer_add_char(out, '-'); /* Below every digit and letter. */
    return is_sound;
}
