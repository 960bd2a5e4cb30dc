#include "encode/nanos.h"

#include "encode/names.h"

/* Throughout, values->scratch holds the path of the value at hand. */
static void add_value(sl_value_writer *values, const sl_column_type *type,
                      const sl_json_value *value);

static void add_timestamp(sl_value_writer *values, const sl_json_value *value) {
    SL_AUTO(sl_buffer_free) sl_buffer unescaped = {0};
    sl_bytes text;
    sl_timestamp timestamp;
    if (!sl_json_content(value, &unescaped, &text) || !sl_timestamp_parse(text, &timestamp) ||
        timestamp.nanos % SL_MICROSECOND == 0)
        return;
    sl_write_map_key(&values->writer, sl_buffer_bytes(&values->scratch));
    sl_write_long(&values->writer, timestamp.nanos % SL_MICROSECOND);
}

/* Spanner spells both an ARRAY and a STRUCT as a JSON array. */
static void add_parts(sl_value_writer *values, const sl_column_type *type, sl_bytes array) {
    sl_buffer *path = &values->scratch;
    size_t path_size = path->size;
    sl_json json = sl_json_scan(array);
    sl_json_enter(&json, '[');
    sl_json_value part;
    for (size_t i = 0; sl_json_element(&json) && sl_json_next(&json, &part); i++) {
        path->size = path_size;
        if (type->is_array) {
            sl_buffer_add_char(path, '[');
            sl_buffer_add_uint(path, i, 1);
            sl_buffer_add_char(path, ']');
            add_value(values, &(sl_column_type){type->code, false, type->fields}, &part);
        } else if (i < type->fields.count) {
            sl_buffer_add_char(path, '.');
            sl_avro_add_field_name(path, type->fields, type->fields.items[i].name);
            add_value(values, &type->fields.items[i].type, &part);
        }
    }
}

static void add_value(sl_value_writer *values, const sl_column_type *type,
                      const sl_json_value *value) {
    if (type->code != SL_TYPE_TIMESTAMP && type->code != SL_TYPE_STRUCT)
        return;
    if (value->kind == SL_JSON_ARRAY)
        add_parts(values, type, value->text);
    else if (value->kind == SL_JSON_STRING)
        add_timestamp(values, value);
}

void sl_nanos_write(sl_value_writer *values, const sl_table_plan *plan, const sl_cell *row) {
    sl_write_map_start(&values->writer);
    for (size_t i = 0; row != NULL && i < plan->columns.count; i++) {
        values->scratch.size = 0;
        sl_buffer_add(&values->scratch, plan->fields[i].name);
        add_value(values, &plan->columns.items[i].type, &row[i]);
    }
    sl_write_map_end(&values->writer);
}
