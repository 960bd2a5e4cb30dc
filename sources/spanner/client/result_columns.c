#include "spanner/client/result_columns.h"

#include "base/protobuf.h"
#include "base/text/utf8.h"
#include "spanner/client/result_metadata.h"
#include "spanner/client/type.h"

enum { MAX_DEPTH = 8, MAX_COLUMNS = 4096 };
/* Field numbers, as in spanner.proto. */
enum {
    STRUCT_TYPE_FIELDS = 1,
    FIELD_NAME = 1,
    FIELD_TYPE = 2,
    TYPE_ARRAY_ELEMENT = 2,
    TYPE_STRUCT = 3
};

static bool read_columns(sl_bytes struct_type, int depth, sl_columns *columns);

/* The column's texts are kept in *texts. */
static bool read_column(sl_bytes field, int depth, sl_string_list *texts, sl_column *column) {
    sl_bytes type = sl_wire_find(field, FIELD_TYPE);
    sl_buffer json = {0};
    bool is_sound = sl_type_add_json(&json, type);
    *SL_PUSH(texts) = sl_buffer_text(&json);
    column->name = sl_wire_find(field, FIELD_NAME);
    column->type_json = sl_buffer_bytes(&json);
    if (!is_sound || !sl_utf8_valid(column->name) ||
        !sl_column_type_parse(column->type_json, &column->type))
        return false;
    sl_bytes element = column->type.is_array ? sl_wire_find(type, TYPE_ARRAY_ELEMENT) : type;
    sl_bytes struct_type = sl_wire_find(element, TYPE_STRUCT);
    if (struct_type.size == 0)
        return true;
    column->type.code = SL_TYPE_STRUCT;
    return read_columns(struct_type, depth + 1, &column->type.fields);
}

/* For the field after these: "_2", with more underscores if that is taken. Owns: the caller. */
static char *name_by_place(sl_columns earlier) {
    sl_buffer name = {0};
    sl_buffer_printf(&name, "_%zu", earlier.count + 1);
    while (sl_columns_find(earlier, sl_buffer_bytes(&name)) != NULL)
        sl_buffer_add_char(&name, '_');
    return sl_buffer_text(&name);
}

static bool read_columns(sl_bytes struct_type, int depth, sl_columns *columns) {
    size_t width = sl_struct_type_width(struct_type), count = 0;
    if (depth > MAX_DEPTH || width > MAX_COLUMNS)
        return false;
    SL_AUTO_FREE sl_column *items = sl_alloc(width * sizeof *items);
    SL_AUTO(sl_string_list_free) sl_string_list texts = {0};
    sl_wire fields = sl_wire_scan(struct_type);
    bool is_sound = true;
    for (sl_bytes field; is_sound && sl_wire_next_bytes(&fields, STRUCT_TYPE_FIELDS, &field);) {
        sl_columns earlier = {.items = items, .count = count};
        sl_column *column = &items[count++];
        column->ordinal = (int64_t)count;
        is_sound = read_column(field, depth, &texts, column);
        if (depth > 0 && (column->name.size == 0 || sl_columns_find(earlier, column->name) != NULL))
            column->name = sl_text(*SL_PUSH(&texts) = name_by_place(earlier));
    }
    *columns = sl_columns_copy(sl_columns_make(items, count));
    for (size_t i = 0; i < count; i++)
        sl_columns_free(&items[i].type.fields);
    return is_sound && !fields.failed;
}

bool sl_struct_type_columns(sl_bytes struct_type, sl_columns *columns) {
    *columns = (sl_columns){0};
    return read_columns(struct_type, 0, columns);
}
