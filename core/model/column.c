#include "model/column.h"

#include "base/hash.h"
#include "base/json/scanner.h"

static sl_type_code code_named(sl_bytes name) {
    static const struct {
        const char *name;
        sl_type_code code;
    } codes[] = {
        {"STRING", SL_TYPE_STRING},   {"INT64", SL_TYPE_INT64},
        {"BOOL", SL_TYPE_BOOL},       {"TIMESTAMP", SL_TYPE_TIMESTAMP},
        {"FLOAT64", SL_TYPE_FLOAT64}, {"FLOAT32", SL_TYPE_FLOAT32},
        {"NUMERIC", SL_TYPE_NUMERIC}, {"PG_NUMERIC", SL_TYPE_PG_NUMERIC},
        {"JSON", SL_TYPE_JSON},       {"PG_JSONB", SL_TYPE_JSON},
        {"BYTES", SL_TYPE_BYTES},     {"DATE", SL_TYPE_DATE},
        {"UUID", SL_TYPE_UUID},       {"PROTO", SL_TYPE_PROTO},
        {"ENUM", SL_TYPE_ENUM},       {"INTERVAL", SL_TYPE_STRING},
        {"INT", SL_TYPE_INT64}, /* As the documentation has it. */
    };
    for (size_t i = 0; i < SL_COUNT(codes); i++)
        if (sl_bytes_equal(name, sl_text(codes[i].name)))
            return codes[i].code;
    return SL_TYPE_UNKNOWN;
}

/* Reads one level of a type. *element stays empty unless it is an array. */
static bool parse_level(sl_bytes text, sl_type_code *code, sl_bytes *element) {
    sl_json json = sl_json_scan(text);
    bool pg_numeric = false;
    *code = SL_TYPE_UNKNOWN;
    *element = (sl_bytes){0};
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);) {
        if (sl_bytes_equal(name.text, SL_LITERAL("code")))
            *code = code_named(value.text);
        else if (sl_bytes_equal(name.text, SL_LITERAL("type_annotation")))
            pg_numeric = code_named(value.text) == SL_TYPE_PG_NUMERIC;
        else if (sl_bytes_equal(name.text, SL_LITERAL("array_element_type")) &&
                 value.kind == SL_JSON_OBJECT)
            *element = value.text;
    }
    if (pg_numeric)
        *code = SL_TYPE_PG_NUMERIC;
    return sl_json_finish(&json);
}

bool sl_column_type_parse(sl_bytes type_json, sl_column_type *type) {
    sl_bytes element;
    *type = (sl_column_type){0};
    if (!parse_level(type_json, &type->code, &element))
        return false;
    type->is_array = element.size > 0;
    return !type->is_array || parse_level(element, &type->code, &element);
}

sl_columns sl_columns_make(const sl_column *items, size_t count) {
    XXH128_hash_t hash = {0};
    bool has_write_only = false;
    for (const sl_column *column = items; count > 0 && column < items + count; column++) {
        uint64_t facts[] = {hash.low64,
                            hash.high64,
                            sl_hash(column->name),
                            sl_hash(column->type_json),
                            (uint64_t)column->type.code,
                            column->type.is_array,
                            column->type.fields.digest[0],
                            column->is_key,
                            (uint64_t)column->ordinal,
                            column->is_not_null,
                            column->is_descending,
                            column->is_write_only,
                            (uint64_t)column->key_ordinal};
        hash = XXH3_128bits(facts, sizeof facts);
        has_write_only |= column->is_write_only;
    }
    return (sl_columns){items, count, {hash.low64, hash.high64}, has_write_only};
}

/* With a NUL after it, for the C library's sake. */
static char *move_text(char *to, sl_bytes *text) {
    if (text->size > 0)
        memcpy(to, text->data, text->size);
    text->data = to;
    return to + text->size + 1;
}

sl_columns sl_columns_copy(sl_columns columns) {
    size_t size = columns.count * sizeof(sl_column);
    for (size_t i = 0; i < columns.count; i++)
        size += columns.items[i].name.size + columns.items[i].type_json.size + 2;
    sl_column *items = sl_alloc(size);
    char *text = (char *)(items + columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        items[i] = columns.items[i];
        text = move_text(move_text(text, &items[i].name), &items[i].type_json);
        if (items[i].type.fields.items != NULL)
            items[i].type.fields = sl_columns_copy(items[i].type.fields);
    }
    columns.items = items;
    return columns;
}

void sl_columns_free(sl_columns *columns) {
    for (size_t i = 0; i < columns->count; i++)
        sl_columns_free((sl_columns *)&columns->items[i].type.fields);
    free((void *)columns->items);
    *columns = (sl_columns){0};
}

sl_columns sl_columns_primary_key(sl_columns table) {
    SL_AUTO_FREE sl_column *items = sl_alloc(table.count * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!table.items[i].is_key)
            continue;
        size_t at = count++;
        for (; at > 0 && items[at - 1].key_ordinal > table.items[i].key_ordinal; at--)
            items[at] = items[at - 1];
        items[at] = table.items[i];
    }
    return sl_columns_copy(sl_columns_make(items, count));
}

bool sl_columns_have_key(sl_columns columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i].is_key)
            return true;
    return false;
}

const sl_column *sl_columns_find(sl_columns columns, sl_bytes name) {
    for (size_t i = 0; i < columns.count; i++)
        if (sl_bytes_equal(columns.items[i].name, name))
            return &columns.items[i];
    return NULL;
}

const sl_column *sl_columns_find_write_only(sl_columns columns) {
    SL_FOR_EACH (column, &columns)
        if (column->is_write_only)
            return column;
    return NULL;
}
