#include "parquet/thrift.h"

#include "base/varint.h"
#include "parquet/format.h"

/* A field or a list starts with one byte. Its low half is a type. Its high half is the step from
 * the last id, or the count of items. */
enum { LONG_LIST = 15, MAX_DEPTH = 16 };

/* Writing --------------------------------------------------------------------------------------*/

void sl_thrift_add_integer(sl_buffer *out, int64_t value) {
    sl_varint_add(out, sl_zigzag(value));
}

void sl_thrift_add_binary(sl_buffer *out, sl_bytes value) {
    sl_varint_add(out, value.size);
    sl_buffer_add(out, value);
}

static sl_buffer *start_field(sl_thrift_writer *writer, int id, sl_thrift_type type) {
    SL_ASSERT(id > writer->last_id && id <= SL_THRIFT_MAX_ID);
    sl_buffer_add_char(writer->out, (char)((unsigned)(id - writer->last_id) << 4 | type));
    writer->last_id = id;
    return writer->out;
}

void sl_thrift_bool(sl_thrift_writer *writer, int id, bool value) {
    start_field(writer, id, value ? SL_THRIFT_TRUE : SL_THRIFT_FALSE);
}

void sl_thrift_i32(sl_thrift_writer *writer, int id, int32_t value) {
    sl_thrift_add_integer(start_field(writer, id, SL_THRIFT_I32), value);
}

void sl_thrift_i64(sl_thrift_writer *writer, int id, uint64_t value) {
    sl_thrift_add_integer(start_field(writer, id, SL_THRIFT_I64), (int64_t)value);
}

void sl_thrift_binary(sl_thrift_writer *writer, int id, sl_bytes value) {
    sl_thrift_add_binary(start_field(writer, id, SL_THRIFT_BINARY), value);
}

sl_thrift_writer sl_thrift_begin(sl_thrift_writer *writer, int id) {
    return (sl_thrift_writer){.out = start_field(writer, id, SL_THRIFT_STRUCT)};
}

void sl_thrift_end(sl_thrift_writer *writer) {
    sl_buffer_add_char(writer->out, 0);
}

void sl_thrift_empty_struct(sl_thrift_writer *writer, int id) {
    sl_thrift_writer empty = sl_thrift_begin(writer, id);
    sl_thrift_end(&empty);
}

void sl_thrift_list(sl_thrift_writer *writer, int id, sl_thrift_type item_type, size_t count) {
    sl_buffer *out = start_field(writer, id, SL_THRIFT_LIST);
    sl_buffer_add_char(out, (char)(SL_MIN(count, LONG_LIST) << 4 | item_type));
    if (count >= LONG_LIST)
        sl_varint_add(out, count);
}

/* Reading --------------------------------------------------------------------------------------*/

static bool take_value(sl_bytes *in, unsigned type, int depth, sl_thrift_field *value);

static bool take_halves(sl_bytes *in, uint64_t *high, unsigned *type) {
    sl_bytes byte;
    if (!sl_bytes_take(in, 1, &byte))
        return false;
    *high = (uint8_t)byte.data[0] >> 4;
    *type = (uint8_t)byte.data[0] & 15;
    return true;
}

/* Only skips the struct if `taken` is NULL. */
static bool take_struct(sl_bytes *in, int depth, sl_thrift_struct *taken) {
    unsigned type;
    for (uint64_t id = 0, step; take_halves(in, &step, &type);) {
        if (type == 0)
            return true;
        if (step == 0 && !sl_varint_take(in, &id))
            return false;
        id = step == 0 ? (uint64_t)sl_unzigzag(id) : id + step;
        sl_thrift_field field = {0};
        bool is_boolean = type == SL_THRIFT_TRUE || type == SL_THRIFT_FALSE;
        if (!is_boolean && !take_value(in, type, depth + 1, &field))
            return false;
        if (taken != NULL && id <= SL_THRIFT_MAX_ID)
            taken->fields[id] = field;
    }
    return false;
}

static bool take_list(sl_bytes *in, int depth, sl_thrift_field *list) {
    uint64_t count;
    unsigned type;
    if (!take_halves(in, &count, &type) || (count == LONG_LIST && !sl_varint_take(in, &count)))
        return false;
    sl_bytes start = *in;
    for (uint64_t i = 0; i < count; i++) /* Each item takes a byte, which bounds this. */
        if (!take_value(in, type, depth + 1, &(sl_thrift_field){0}))
            return false;
    *list = (sl_thrift_field){(int64_t)count, {start.data, start.size - in->size}};
    return true;
}

static bool take_value(sl_bytes *in, unsigned type, int depth, sl_thrift_field *value) {
    sl_bytes start = *in;
    uint64_t varint;
    switch (type) {
    case SL_THRIFT_TRUE: /* As an item of a list. */
    case SL_THRIFT_FALSE:
    case SL_THRIFT_I8:
        return sl_bytes_take(in, 1, &value->bytes);
    case SL_THRIFT_I16:
    case SL_THRIFT_I32:
    case SL_THRIFT_I64:
        if (!sl_varint_take(in, &varint))
            return false;
        value->number = sl_unzigzag(varint);
        return true;
    case SL_THRIFT_DOUBLE:
        return sl_bytes_take(in, sizeof(double), &value->bytes);
    case SL_THRIFT_BINARY:
        return sl_varint_take(in, &varint) && sl_bytes_take(in, varint, &value->bytes);
    case SL_THRIFT_LIST:
        return depth < MAX_DEPTH && take_list(in, depth, value);
    case SL_THRIFT_STRUCT:
        if (depth >= MAX_DEPTH || !take_struct(in, depth, NULL))
            return false;
        value->bytes = (sl_bytes){start.data, start.size - in->size};
        return true;
    default:
        return false;
    }
}

bool sl_thrift_take(sl_bytes *in, sl_thrift_struct *taken) {
    *taken = (sl_thrift_struct){0};
    return take_struct(in, 0, taken);
}
