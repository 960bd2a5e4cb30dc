#include "encode/value.h"

#include <endian.h>
#include <math.h>

#include "base/text/base64.h"
#include "base/text/decimal.h"
#include "encode/names.h"

/* Schemas --------------------------------------------------------------------------------------*/

#define LOGICAL(base, name) "{\"type\":\"" base "\",\"logicalType\":\"" name "\"}"

static const char *scalar_schema(sl_type_code code, sl_text_types as_text) {
    static const char string[] = "\"string\"";
    switch (code) {
    case SL_TYPE_BOOL:
        return "\"boolean\"";
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return "\"long\"";
    case SL_TYPE_FLOAT32:
        return "\"float\"";
    case SL_TYPE_FLOAT64:
        return "\"double\"";
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        return "\"bytes\"";
    case SL_TYPE_NUMERIC:
        return as_text & SL_TEXT_NUMERICS ? string
                                          : "{\"type\":\"bytes\",\"logicalType\":\"decimal\","
                                            "\"precision\":38,\"scale\":9}";
    case SL_TYPE_DATE:
        return as_text & SL_TEXT_DATES ? string : LOGICAL("int", "date");
    case SL_TYPE_TIMESTAMP:
        return as_text & SL_TEXT_TIMESTAMPS ? string : LOGICAL("long", "timestamp-micros");
    case SL_TYPE_UUID:
        return LOGICAL("string", "uuid");
    default:
        return string;
    }
}

static void describe_struct(sl_buffer *out, sl_columns fields, sl_text_types as_text,
                            const char *space) {
    sl_buffer_printf(
        out, "{\"type\":\"record\",\"name\":\"Struct\",\"namespace\":\"%s\",\"fields\":[", space);
    for (size_t i = 0; i < fields.count; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer name = {0};
        sl_avro_add_field_name(&name, fields, fields.items[i].name);
        SL_AUTO_FREE char *inner_space = sl_format("%s.%s", space, sl_buffer_text(&name));
        sl_buffer_printf(out, "%s{\"name\":\"%s\",\"type\":", i > 0 ? "," : "", name.data);
        sl_value_describe(out, &fields.items[i].type, as_text, inner_space);
        sl_buffer_add(out, SL_LITERAL(",\"default\":null}"));
    }
    sl_buffer_add(out, SL_LITERAL("]}"));
}

void sl_value_describe(sl_buffer *out, const sl_column_type *type, sl_text_types as_text,
                       const char *space) {
    sl_buffer_add(out, SL_LITERAL("[\"null\","));
    if (type->is_array) {
        sl_buffer_add(out, SL_LITERAL("{\"type\":\"array\",\"items\":"));
        sl_value_describe(out, &(sl_column_type){type->code, false, type->fields}, as_text, space);
        sl_buffer_add_char(out, '}');
    } else if (type->code == SL_TYPE_STRUCT && !(as_text & SL_TEXT_STRUCTS)) {
        describe_struct(out, type->fields, as_text, space);
    } else if (type->code == SL_TYPE_TIMESTAMP && as_text & SL_SPLIT_TIMESTAMPS) {
        sl_buffer_printf(out,
                         "{\"type\":\"record\",\"name\":\"Timestamp\",\"namespace\":\"%s\","
                         "\"fields\":[{\"name\":\"seconds\",\"type\":\"long\"},"
                         "{\"name\":\"nanos\",\"type\":\"int\"}]}",
                         space);
    } else {
        sl_buffer_add(out, sl_text(scalar_schema(type->code, as_text)));
    }
    sl_buffer_add_char(out, ']');
}

/* Scalars. Sources disagree on which are quoted, so each is read from its text alone. ----------*/

static bool write_boolean(sl_writer *writer, sl_bytes text) {
    bool value = sl_bytes_equal(text, SL_LITERAL("true"));
    sl_write_boolean(writer, value);
    return value || sl_bytes_equal(text, SL_LITERAL("false"));
}

static bool write_integer(sl_writer *writer, sl_bytes text) {
    int64_t value;
    if (!sl_bytes_to_int64(text, &value))
        return false;
    if (writer->is_json && text.data[value < 0] > '0')
        sl_buffer_add(writer->out, text); /* It has no leading zero, so it is spelled right. */
    else
        sl_write_long(writer, value);
    return true;
}

static bool read_float(sl_buffer *out, sl_bytes text, bool is_single, double *value) {
    if (!is_single && sl_decimal_read_short(text, value))
        return true;
    /* strtod needs a terminated copy, which borrows the room at the end of the output. */
    char *copy = sl_buffer_reserve(out, text.size + 1), *end;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    *value = is_single ? (double)strtof(copy, &end) : strtod(copy, &end);
    return text.size > 0 && end == copy + text.size && !(isinf(*value) && sl_is_digit(end[-1]));
}

static bool write_float(sl_writer *writer, sl_bytes text, bool is_single) {
    double value;
    if (!read_float(writer->out, text, is_single, &value))
        return false;

    union {
        float number;
        uint32_t bits;
    } narrow = {(float)value};
    union {
        double number;
        uint64_t bits;
    } wide = {value};
    if (writer->is_json && is_single)
        (writer->spells_like_java ? sl_java_add_float : sl_json_add_float)(writer->out,
                                                                           narrow.number);
    else if (writer->is_json)
        (writer->spells_like_java ? sl_java_add_double : sl_json_add_double)(writer->out, value);
    else if (is_single)
        sl_buffer_add(writer->out, (sl_bytes){(char *)&(uint32_t){htole32(narrow.bits)}, 4});
    else
        sl_buffer_add(writer->out, (sl_bytes){(char *)&(uint64_t){htole64(wide.bits)}, 8});
    return true;
}

static bool write_bytes(sl_writer *writer, sl_bytes base64) {
    /* The digits that may come before one = and before two, since they leave no bit over. */
    static const char *const last_digits[] = {NULL, "AEIMQUYcgkosw048", "AQgw"};
    if (base64.size % 4 != 0)
        return false;
    size_t padding = 0;
    while (padding < 2 && base64.size > 0 && base64.data[base64.size - 1 - padding] == '=')
        padding++;
    if (padding > 0 && strchr(last_digits[padding], base64.data[base64.size - 1 - padding]) == NULL)
        return false;
    if (!writer->is_json)
        sl_write_long(writer, (int64_t)(base64.size / 4 * 3 - padding));
    size_t start = writer->out->size;
    if (!sl_base64_decode(writer->out, base64))
        return false;
    if (writer->is_json) {
        writer->out->size = start;
        sl_write_string(writer, base64);
    }
    return true;
}

static bool write_numeric(sl_value_writer *values, sl_bytes text) {
    bool is_text = values->writer.is_json || values->as_text & SL_TEXT_NUMERICS;
    if (is_text && sl_decimal_is_canonical(text)) {
        sl_write_string(&values->writer, text);
        return true;
    }
    sl_decimal number;
    char bytes[SL_DECIMAL_MAX_BYTES];
    size_t size = sl_decimal_parse(text, &number) ? sl_decimal_to_bytes(&number, bytes) : 0;
    if (size == 0)
        return false;
    if (!is_text) {
        sl_write_string(&values->writer, (sl_bytes){bytes, size});
        return true;
    }
    values->scratch.size = 0;
    sl_decimal_add_text(&values->scratch, &number);
    sl_write_string(&values->writer, sl_buffer_bytes(&values->scratch));
    return true;
}

static bool write_date(sl_value_writer *values, sl_bytes text) {
    int64_t days;
    if (!sl_date_parse(text, &days))
        return false;
    if (values->writer.is_json || values->as_text & SL_TEXT_DATES)
        sl_write_string(&values->writer, text);
    else
        sl_write_long(&values->writer, days);
    return true;
}

static bool write_timestamp(sl_value_writer *values, sl_bytes text) {
    sl_timestamp timestamp;
    if (!sl_timestamp_parse_value(text, &timestamp))
        return false;
    if (values->as_text & SL_SPLIT_TIMESTAMPS && !values->writer.is_json) {
        sl_write_long(&values->writer, timestamp.seconds);
        sl_write_long(&values->writer, timestamp.nanos);
        return true;
    }
    bool is_text = values->as_text & SL_TEXT_TIMESTAMPS;
    bool has_nanos = timestamp.nanos % SL_MICROSECOND != 0;
    values->met_nanos |= has_nanos && !is_text;
    if (is_text || (has_nanos && values->writer.is_json)) {
        sl_time_text spelled = sl_timestamp_format(timestamp, 9);
        sl_write_string(&values->writer, (sl_bytes){spelled.text, spelled.size});
    } else {
        sl_write_micros(&values->writer, timestamp);
    }
    return true;
}

static bool write_scalar(sl_value_writer *values, sl_type_code code, const sl_json_value *value) {
    sl_writer *writer = &values->writer;
    sl_bytes text;
    values->scratch.size = 0;
    if (!sl_json_content(value, &values->scratch, &text))
        return false;
    switch (code) {
    case SL_TYPE_BOOL:
        return write_boolean(writer, text);
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return write_integer(writer, text);
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return write_float(writer, text, code == SL_TYPE_FLOAT32);
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        return write_bytes(writer, text);
    case SL_TYPE_NUMERIC:
        return write_numeric(values, text);
    case SL_TYPE_DATE:
        return write_date(values, text);
    case SL_TYPE_TIMESTAMP:
        return write_timestamp(values, text);
    default:
        sl_write_string(writer, text);
        /* A document or a PostgreSQL numeric that came unquoted is still all there. */
        return value->kind == SL_JSON_STRING || code == SL_TYPE_JSON ||
               (value->kind == SL_JSON_NUMBER && code == SL_TYPE_PG_NUMERIC);
    }
}

/* Containers -----------------------------------------------------------------------------------*/

static bool write_array(sl_value_writer *values, const sl_column_type *type, sl_bytes array) {
    sl_json json = sl_json_scan(array);
    sl_json_enter(&json, '[');
    sl_json_value element;
    size_t count = 0;
    for (sl_json ahead = json; sl_json_element(&ahead) && sl_json_next(&ahead, &element);)
        count++;

    sl_column_type element_type = {type->code, false, type->fields};
    sl_write_array_start(&values->writer, count);
    while (sl_json_element(&json) && sl_json_next(&json, &element)) {
        sl_write_item(&values->writer);
        if (!sl_value_write(values, &element_type, &element))
            return false;
    }
    sl_write_array_end(&values->writer);
    return sl_json_finish(&json);
}

static bool write_struct(sl_value_writer *values, sl_columns fields, sl_bytes array) {
    sl_json json = sl_json_scan(array);
    sl_json_enter(&json, '[');
    sl_write_record_start(&values->writer);
    for (size_t i = 0; i < fields.count; i++) {
        values->scratch.size = 0;
        if (values->writer.is_json)
            sl_avro_add_field_name(&values->scratch, fields, fields.items[i].name);
        sl_write_field(&values->writer, sl_buffer_bytes(&values->scratch));
        sl_json_value value;
        if (!sl_json_element(&json) || !sl_json_next(&json, &value) ||
            !sl_value_write(values, &fields.items[i].type, &value))
            return false;
    }
    sl_write_record_end(&values->writer);
    return !sl_json_element(&json) && sl_json_finish(&json);
}

/* The JSON is written in place, and then moved up to make room for its length. */
static bool write_struct_as_text(sl_value_writer *values, sl_columns fields, sl_bytes array) {
    sl_buffer *out = values->writer.out;
    size_t start = out->size;
    values->writer.is_json = true;
    bool is_valid = write_struct(values, fields, array);
    values->writer.is_json = false;

    size_t size = out->size - start;
    char length[SL_AVRO_MAX_OVERHEAD];
    size_t length_size = (size_t)(sl_avro_long(length, (int64_t)size) - length);
    sl_buffer_add(out, (sl_bytes){length, length_size});
    memmove(out->data + start + length_size, out->data + start, size);
    memcpy(out->data + start, length, length_size);
    return is_valid;
}

bool sl_value_write_present(sl_value_writer *values, const sl_column_type *type,
                            const sl_json_value *value) {
    if (type->is_array)
        return value->kind == SL_JSON_ARRAY && write_array(values, type, value->text);
    if (type->code == SL_TYPE_STRUCT) {
        bool is_text = values->as_text & SL_TEXT_STRUCTS && !values->writer.is_json;
        return value->kind == SL_JSON_ARRAY &&
               (is_text ? write_struct_as_text : write_struct)(values, type->fields, value->text);
    }
    if (type->code != SL_TYPE_UNKNOWN)
        return write_scalar(values, type->code, value);
    sl_write_string(&values->writer, sl_json_written(value));
    return true;
}

bool sl_value_write(sl_value_writer *values, const sl_column_type *type,
                    const sl_json_value *value) {
    return !sl_write_optional(&values->writer, value->kind != SL_JSON_NULL) ||
           sl_value_write_present(values, type, value);
}
