#include "spanner/query/cursor.h"

#include "model/sort_key.h"

enum { PASS_DIGITS = 12 };

void sl_cursor_add_start(sl_buffer *out, const sl_query_config *config, int64_t pass) {
    if (config->replication == SL_REPLICATION_INCREMENTAL)
        sl_buffer_add_char(out, '=');
    else
        sl_buffer_add_uint(out, (uint64_t)pass, PASS_DIGITS);
}

/* A string's content, or another value's JSON. NULL data if it is damaged. */
static sl_bytes text_of(sl_value value, sl_buffer *scratch) {
    scratch->size = 0;
    if (value.kind == SL_VALUE_STRING)
        return value.bytes;
    return sl_value_add_json(scratch, value) ? sl_buffer_bytes(scratch) : (sl_bytes){0};
}

/* In one spelling, so that equal values have equal cursors. */
static bool add_value(sl_buffer *out, sl_type_code type, sl_bytes text) {
    if (type == SL_TYPE_STRING) {
        sl_buffer_add(out, text);
        return true;
    }
    if (type == SL_TYPE_FLOAT32)
        type = SL_TYPE_FLOAT64;
    else if (type == SL_TYPE_PG_NUMERIC && !sl_bytes_equal(text, SL_LITERAL("NaN")))
        type = SL_TYPE_NUMERIC;
    size_t start = out->size;
    if (!sl_key_add_value(out, SL_JSON_STRING, text, type))
        return false;
    if (out->data[start] == '"') {
        out->size -= 2;
        memmove(out->data + start, out->data + start + 1, out->size - start);
    }
    return true;
}

sl_status sl_cursor_add_row(sl_buffer *out, const sl_result_schema *schema, const sl_value *values,
                            sl_dialect dialect, sl_buffer *scratch, sl_error *err) {
    bool is_full = out->data[0] != '=', is_sound = true;
    const sl_column *column = NULL;
    for (size_t i = 0; is_sound && i < schema->order_count; i++) {
        column = schema->order[i];
        sl_value value = values[column - schema->columns.items];
        if (is_full)
            sl_buffer_add_char(out, value.kind == SL_VALUE_NULL ? '0' : ':');
        sl_bytes text = text_of(value, scratch);
        is_sound = value.kind == SL_VALUE_NULL
                       ? is_full
                       : text.data != NULL && sl_sort_key_add(out, column->type.code, text,
                                                              dialect == SL_DIALECT_POSTGRESQL);
    }
    sl_value first = values[schema->order[0] - schema->columns.items];
    if (is_sound && first.kind != SL_VALUE_NULL) {
        column = schema->order[0];
        sl_buffer_add_char(out, '\0');
        is_sound = add_value(out, column->type.code, text_of(first, scratch));
    }
    if (!is_sound || out->size > SL_CURSOR_MAX_BYTES)
        return sl_fail(
            err, SL_FATAL,
            "a value of column %s is too long to keep as a position, or not of its type; "
            "order by another. Nothing was skipped",
            column != NULL ? column->name.data : "");
    return SL_OK;
}

int64_t sl_cursor_pass(sl_bytes cursor) {
    int64_t pass = 0;
    return cursor.size >= PASS_DIGITS &&
                   sl_bytes_to_int64((sl_bytes){cursor.data, PASS_DIGITS}, &pass)
               ? pass
               : 0;
}

bool sl_cursor_has_row(sl_bytes cursor) {
    return cursor.size > (cursor.data[0] == '=' ? 1 : PASS_DIGITS);
}

sl_bytes sl_cursor_sort_key(sl_bytes cursor) {
    return (sl_bytes){cursor.data + 1, strnlen(cursor.data + 1, cursor.size - 1)};
}

/* Text with a NUL in it is cut there, which only asks for a few rows more. */
char *sl_cursor_value(sl_bytes cursor) {
    size_t size = strnlen(cursor.data, cursor.size);
    return size < cursor.size ? sl_bytes_dup(sl_bytes_after(cursor, size + 1)) : NULL;
}

char *sl_shard_token(sl_shard shard) {
    return sl_format("query/%s/%s", shard.low != NULL ? shard.low : "",
                     shard.high != NULL ? shard.high : "");
}

sl_shard sl_shard_parse(char *token) {
    strsep(&token, "/");
    const char *low = strsep(&token, "/"), *high = token;
    return (sl_shard){low != NULL && *low != '\0' ? low : NULL,
                      high != NULL && *high != '\0' ? high : NULL};
}
