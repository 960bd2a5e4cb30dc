#include "encode/table_schema.h"

#include "encode/datum_writer.h"

#define MEMBER "spanline.table"

static const char *const type_names[] = {
    [SL_TYPE_UNKNOWN] = "UNKNOWN",
    [SL_TYPE_BOOL] = "BOOL",
    [SL_TYPE_INT64] = "INT64",
    [SL_TYPE_FLOAT32] = "FLOAT32",
    [SL_TYPE_FLOAT64] = "FLOAT64",
    [SL_TYPE_NUMERIC] = "NUMERIC",
    [SL_TYPE_PG_NUMERIC] = "PG_NUMERIC",
    [SL_TYPE_STRING] = "STRING",
    [SL_TYPE_BYTES] = "BYTES",
    [SL_TYPE_JSON] = "JSON",
    [SL_TYPE_DATE] = "DATE",
    [SL_TYPE_TIMESTAMP] = "TIMESTAMP",
    [SL_TYPE_UUID] = "UUID",
    [SL_TYPE_PROTO] = "PROTO",
    [SL_TYPE_ENUM] = "ENUM",
    [SL_TYPE_STRUCT] = "STRUCT",
};

/* Only the catalogue knows a key's order. For a table that it lacks, the columns' order serves. */
static int64_t key_place(sl_columns columns, const sl_column *column) {
    if (!column->is_key)
        return 0;
    int64_t place = 1;
    for (const sl_column *other = columns.items; other < columns.items + columns.count; other++)
        place += other->is_key && (other->key_ordinal != column->key_ordinal
                                       ? other->key_ordinal < column->key_ordinal
                                       : other < column);
    return place;
}

void sl_table_schema_describe(sl_buffer *out, const char *table, sl_columns columns) {
    sl_writer *writer = &(sl_writer){out, .is_json = true};
    sl_buffer_add(out, SL_LITERAL("\"" MEMBER "\":{"));
    sl_write_string(SL_FIELD(writer, "name"), sl_text(table));
    sl_write_array_start(SL_FIELD(writer, "columns"), columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        const sl_column *column = &columns.items[i];
        sl_write_item(writer);
        sl_write_record_start(writer);
        sl_write_string(SL_FIELD(writer, "name"), column->name);
        sl_write_symbol(SL_FIELD(writer, "type"), type_names, column->type.code);
        sl_write_boolean(SL_FIELD(writer, "array"), column->type.is_array);
        sl_write_boolean(SL_FIELD(writer, "nullable"), !column->is_not_null);
        sl_write_long(SL_FIELD(writer, "key"), key_place(columns, column));
        sl_write_record_end(writer);
    }
    sl_write_array_end(writer);
    sl_write_record_end(writer);
}

/* NULL if it is malformed. Owns: the caller. */
static sl_column_schema *read_column(json_t *described) {
    const char *name, *type_name;
    int is_array, is_nullable, place;
    if (json_unpack(described, "{s:s, s:s, s:b, s:b, s:i}", "name", &name, "type", &type_name,
                    "array", &is_array, "nullable", &is_nullable, "key", &place) != 0)
        return NULL;
    for (sl_type_code type = 0; type < (sl_type_code)SL_COUNT(type_names); type++) {
        if (strcmp(type_name, type_names[type]) != 0)
            continue;
        sl_column_schema *column = sl_alloc(sizeof *column);
        *column =
            (sl_column_schema){.size = sizeof *column,
                               .name = sl_strdup(name),
                               .type = type,
                               .is_array = is_array,
                               .type_name = sl_format(is_array ? "ARRAY<%s>" : "%s", type_name),
                               .is_nullable = is_nullable,
                               .key_place = (uint32_t)place};
        return column;
    }
    return NULL;
}

/* Fills a zeroed table. False if the description is malformed. */
static bool read_table(json_t *described, sl_table_schema *table) {
    const char *name;
    json_t *list;
    if (json_unpack(described, "{s:s, s:o}", "name", &name, "columns", &list) != 0)
        return false;
    size_t count = json_array_size(list);
    const sl_column_schema **columns = sl_alloc(count * sizeof(sl_column_schema *));
    uint32_t *key = sl_alloc(count * sizeof *key);
    *table = (sl_table_schema){
        .size = sizeof *table, .name = sl_strdup(name), .columns = columns, .key = key};
    for (uint32_t i = 0; i < count; i++) {
        if ((columns[i] = read_column(json_array_get(list, i))) == NULL)
            return false;
        table->column_count++;
        if (columns[i]->key_place > count)
            return false;
        if (columns[i]->key_place > 0) {
            key[columns[i]->key_place - 1] = i;
            table->key_count++;
        }
    }
    for (uint32_t i = 0; i < table->key_count; i++)
        if (columns[key[i]]->key_place != i + 1)
            return false;
    return true;
}

sl_status sl_table_schema_read(const json_t *schema, const sl_table_schema **out, sl_error *err) {
    *out = NULL;
    json_t *described = json_object_get(schema, MEMBER);
    if (described == NULL)
        return SL_OK;
    sl_table_schema *table = sl_alloc(sizeof *table);
    if (!read_table(described, table)) {
        sl_table_schema_free(table);
        return sl_fail(err, SL_FATAL,
                       "the schema's \"" MEMBER "\" is damaged, or is from a newer spanline");
    }
    *out = table;
    return SL_OK;
}

void sl_table_schema_free(const sl_table_schema *table) {
    if (table == NULL)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        free((void *)table->columns[i]->name);
        free((void *)table->columns[i]->type_name);
        free((void *)table->columns[i]);
    }
    free((void *)table->columns);
    free((void *)table->key);
    free((void *)table->name);
    free((void *)table);
}
