#include "spanner/client/table_rows.h"

#include "base/json/writer.h"

enum {
    SCHEMA,
    TABLE,
    NAME,
    ORDINAL,
    TYPE,
    IS_NULLABLE,
    IS_GENERATED,
    KEY_ORDINAL,
    KEY_ORDERING,
    ALL_COLUMNS,
    WATCHED_NAME,
    WATCHES_ALL,
    STATE,
    WIDTH
};

char *sl_table_rows_sql(bool is_postgresql) {
    const char *parameter = is_postgresql ? "$1" : "@p1";
    return sl_format(
        "SELECT c.table_schema, c.table_name, c.column_name, c.ordinal_position, c.spanner_type, "
        "c.is_nullable, c.is_generated, k.ordinal_position, k.column_ordering, t.all_columns, "
        "w.column_name, s.%s, c.spanner_state FROM information_schema.columns c "
        "JOIN information_schema.change_streams s ON s.change_stream_name = %s "
        "LEFT JOIN information_schema.index_columns k ON k.table_schema = c.table_schema "
        "AND k.table_name = c.table_name AND k.column_name = c.column_name "
        "AND k.index_name = 'PRIMARY_KEY' "
        "LEFT JOIN information_schema.change_stream_tables t ON t.change_stream_name = %s "
        "AND t.table_schema = c.table_schema AND t.table_name = c.table_name "
        "LEFT JOIN information_schema.change_stream_columns w ON w.change_stream_name = %s "
        "AND w.table_schema = c.table_schema AND w.table_name = c.table_name "
        "AND w.column_name = c.column_name "
        "JOIN information_schema.tables b ON b.table_schema = c.table_schema "
        "AND b.table_name = c.table_name AND b.table_type = 'BASE TABLE' "
        "WHERE (%s OR t.table_name IS NOT NULL) "
        "AND c.table_schema NOT IN ('INFORMATION_SCHEMA', 'SPANNER_SYS', 'information_schema', "
        "'spanner_sys', 'pg_catalog') "
        "ORDER BY c.table_schema, c.table_name, c.ordinal_position",
        is_postgresql ? "\"all\"" : "`all`", parameter, parameter, parameter,
        is_postgresql ? "s.\"all\" = 'YES'" : "s.`all`");
}

/* `name` is the start of a NUL-terminated type. */
static void add_scalar_type(sl_buffer *out, sl_bytes name) {
    /* GoogleSQL's names are the codes themselves. */
    static const struct {
        const char *postgresql, *code, *annotation;
    } types[] = {
        {"boolean", "BOOL", NULL},
        {"bigint", "INT64", NULL},
        {"real", "FLOAT32", NULL},
        {"double precision", "FLOAT64", NULL},
        {"numeric", "NUMERIC", "PG_NUMERIC"},
        {"character varying", "STRING", NULL},
        {"text", "STRING", NULL},
        {"bytea", "BYTES", NULL},
        {"date", "DATE", NULL},
        {"timestamp with time zone", "TIMESTAMP", NULL},
        {"spanner.commit_timestamp", "TIMESTAMP", NULL},
        {"jsonb", "JSON", "PG_JSONB"},
        {"uuid", "UUID", NULL},
    };
    size_t found = 0;
    while (found < SL_COUNT(types) && !sl_bytes_equal(name, sl_text(types[found].postgresql)))
        found++;
    sl_buffer_add(out, SL_LITERAL("{\"code\":"));
    sl_json_add_string(out, found < SL_COUNT(types) ? sl_text(types[found].code) : name);
    if (found < SL_COUNT(types) && types[found].annotation != NULL)
        sl_buffer_printf(out, ",\"type_annotation\":\"%s\"", types[found].annotation);
    if (name.data[name.size] == '<') {
        const char *full_name = name.data + name.size + 1;
        sl_buffer_add(out, SL_LITERAL(",\"proto_type_fqn\":"));
        sl_json_add_string(out, (sl_bytes){full_name, strcspn(full_name, ">")});
    }
    sl_buffer_add_char(out, '}');
}

void sl_spanner_type_add_json(sl_buffer *out, const char *spanner_type) {
    bool has_prefix = sl_bytes_start_with(sl_text(spanner_type), SL_LITERAL("ARRAY<"));
    bool is_array = has_prefix || strstr(spanner_type, "[]") != NULL;
    const char *name = spanner_type + (has_prefix ? strlen("ARRAY<") : 0);
    if (is_array)
        sl_buffer_add(out, SL_LITERAL("{\"array_element_type\":"));
    add_scalar_type(out, (sl_bytes){name, strcspn(name, "(<>[")});
    if (is_array)
        sl_buffer_add(out, SL_LITERAL(",\"code\":\"ARRAY\"}"));
}

static bool is_yes(const char *cell) {
    return strcmp(cell, "YES") == 0;
}

static bool is_watched(char *const *row) {
    if (*row[KEY_ORDINAL] != '\0')
        return true;
    if (strcmp(row[IS_GENERATED], "ALWAYS") == 0 || strcasestr(row[TYPE], "TOKENLIST") != NULL)
        return false;
    return is_yes(row[WATCHES_ALL]) || is_yes(row[ALL_COLUMNS]) || *row[WATCHED_NAME] != '\0';
}

static sl_columns read_columns(char *const *rows, size_t count) {
    SL_AUTO(sl_string_list_free) sl_string_list types = {0};
    SL_AUTO_FREE sl_column *items = sl_alloc(count * sizeof *items);
    for (char *const *row = rows; row < rows + count * WIDTH; row += WIDTH) {
        if (!is_watched(row))
            continue;
        sl_buffer type = {0};
        sl_spanner_type_add_json(&type, row[TYPE]);
        sl_column *column = &items[types.count];
        *SL_PUSH(&types) = sl_buffer_text(&type);
        *column = (sl_column){.name = sl_text(row[NAME]),
                              .type_json = sl_buffer_bytes(&type),
                              .is_key = *row[KEY_ORDINAL] != '\0',
                              .ordinal = strtoll(row[ORDINAL], NULL, 10),
                              .is_not_null = strcmp(row[IS_NULLABLE], "NO") == 0,
                              .is_descending = strcmp(row[KEY_ORDERING], "DESC") == 0,
                              .is_write_only =
                                  *row[STATE] != '\0' && strcmp(row[STATE], "COMMITTED") != 0,
                              .key_ordinal = strtoll(row[KEY_ORDINAL], NULL, 10)};
        SL_ASSERT(sl_column_type_parse(column->type_json, &column->type));
    }
    return sl_columns_copy(sl_columns_make(items, types.count));
}

static bool same_table(char *const *row, char *const *other) {
    return strcmp(row[SCHEMA], other[SCHEMA]) == 0 && strcmp(row[TABLE], other[TABLE]) == 0;
}

char *sl_table_name(const char *schema, const char *table, const char *default_schema) {
    return strcmp(schema, default_schema) == 0 ? sl_strdup(table)
                                               : sl_format("%s.%s", schema, table);
}

void sl_table_rows_read(const sl_string_list *cells, const char *default_schema,
                        sl_table_list *tables) {
    size_t row_count = cells->count / WIDTH;
    for (size_t first = 0, end = 0; first < row_count; first = end) {
        char *const *row = &cells->items[first * WIDTH];
        while (end < row_count && same_table(row, &cells->items[end * WIDTH]))
            end++;
        *SL_PUSH(tables) =
            (sl_table_info){.name = sl_table_name(row[SCHEMA], row[TABLE], default_schema),
                            .columns = read_columns(row, end - first)};
    }
}
