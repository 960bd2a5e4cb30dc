/* Writes a datum in Avro's binary encoding or as plain JSON, so that a format says its shape once.
 * Calls must follow the schema. Thread: one user per writer. */
#pragma once

#include "avro/writer.h"
#include "base/json/writer.h"
#include "base/text/timestamp.h"
#include "encode/java_json.h"

typedef struct sl_writer {
    sl_buffer *out;
    bool is_json;
    bool spells_like_java; /* In JSON: its strings and floats are as encode/java_json.h has them. */
} sl_writer;

static inline void sl_write_syntax(sl_writer *writer, char c) {
    if (writer->is_json)
        sl_buffer_add_char(writer->out, c);
}

static inline void sl_write_long(sl_writer *writer, int64_t value) {
    sl_buffer *out = writer->out;
    if (writer->is_json) {
        sl_buffer_add_int(out, value);
        return;
    }
    char *end = sl_avro_long(sl_buffer_reserve(out, SL_AVRO_MAX_OVERHEAD), value);
    out->size = (size_t)(end - out->data);
}

static inline void sl_write_boolean(sl_writer *writer, bool value) {
    if (writer->is_json)
        sl_json_add_bool(writer->out, value);
    else
        sl_buffer_add_char(writer->out, (char)value);
}

static inline void sl_write_string(sl_writer *writer, sl_bytes text) {
    sl_buffer *out = writer->out;
    if (writer->is_json) {
        (writer->spells_like_java ? sl_java_add_string : sl_json_add_string)(out, text);
        return;
    }
    char *end = sl_avro_string(sl_buffer_reserve(out, text.size + SL_AVRO_MAX_OVERHEAD), text);
    out->size = (size_t)(end - out->data);
}

/* timestamp-micros. Finer digits are dropped, towards the past. */
static inline void sl_write_micros(sl_writer *writer, sl_timestamp timestamp) {
    if (!writer->is_json) {
        sl_write_long(writer, timestamp.seconds * 1000000 + timestamp.nanos / 1000);
        return;
    }
    sl_time_text text = sl_timestamp_format(timestamp, 6);
    sl_write_string(writer, (sl_bytes){text.text, text.size});
}

/* An enum. */
static inline void sl_write_symbol(sl_writer *writer, const char *const *symbols, int index) {
    if (writer->is_json)
        sl_write_string(writer, sl_text(symbols[index]));
    else
        sl_write_long(writer, index);
}

/* ["null", T]. Gives `is_present`; if so, the value comes next. */
static inline bool sl_write_optional(sl_writer *writer, bool is_present) {
    if (!writer->is_json)
        sl_buffer_add_char(writer->out, (char)sl_zigzag(is_present));
    else if (!is_present)
        sl_buffer_add(writer->out, SL_LITERAL("null"));
    return is_present;
}

static inline void sl_write_optional_string(sl_writer *writer, bool is_present, sl_bytes text) {
    if (sl_write_optional(writer, is_present))
        sl_write_string(writer, text);
}

static inline void sl_write_optional_long(sl_writer *writer, bool is_present, int64_t value) {
    if (sl_write_optional(writer, is_present))
        sl_write_long(writer, value);
}

/* Whether JSON that ends just before `end` needs a comma to go on. */
static inline bool sl_needs_comma(const char *end) {
    return end[-1] != '{' && end[-1] != '[';
}

/* Comes before each of an array's items. */
static inline void sl_write_item(sl_writer *writer) {
    if (writer->is_json && sl_needs_comma(writer->out->data + writer->out->size))
        sl_buffer_add_char(writer->out, ',');
}

static inline void sl_write_array_start(sl_writer *writer, size_t count) {
    sl_write_syntax(writer, '[');
    if (!writer->is_json && count > 0)
        sl_write_long(writer, (int64_t)count);
}

static inline void sl_write_array_end(sl_writer *writer) {
    sl_buffer_add_char(writer->out, writer->is_json ? ']' : '\0');
}

static inline void sl_write_map_start(sl_writer *writer) {
    sl_write_syntax(writer, '{');
}

/* Comes before each of a map's values. In Avro each is a block of its own, which needs no count. */
static inline void sl_write_map_key(sl_writer *writer, sl_bytes key) {
    if (writer->is_json)
        sl_write_item(writer);
    else
        sl_write_long(writer, 1);
    sl_write_string(writer, key);
    sl_write_syntax(writer, ':');
}

static inline void sl_write_map_end(sl_writer *writer) {
    sl_buffer_add_char(writer->out, writer->is_json ? '}' : '\0');
}

static inline void sl_write_record_start(sl_writer *writer) {
    sl_write_syntax(writer, '{');
}

static inline void sl_write_record_end(sl_writer *writer) {
    sl_write_syntax(writer, '}');
}

/* Comes before each of a record's values. `name` needs no escapes. Gives the writer back. */
SL_INLINE sl_writer *sl_write_field(sl_writer *writer, sl_bytes name) {
    if (writer->is_json) {
        sl_buffer *out = writer->out;
        char *at = sl_buffer_reserve(out, name.size + 4);
        size_t comma = sl_needs_comma(at);
        out->size += comma + name.size + 3;
        at[0] = ',';
        at[comma] = '"';
        memcpy(mempcpy(at + comma + 1, name.data, name.size), (char[]){'"', ':'}, 2);
    }
    return writer;
}

#define SL_FIELD(writer, name) sl_write_field(writer, SL_LITERAL(name))
