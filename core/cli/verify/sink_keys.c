#include "cli/verify/sink_keys.h"

#include "engine/tables/lacking_tables.h"

enum { HASH_DIGITS = 64 };

static bool is_masked_key(const sl_sink_config *sink, const char *table, const sl_column *column) {
    return column->is_key &&
           sl_format_config_hides_column(&sink->format_config, table, column->name.data, true);
}

bool sl_key_is_masked(const sl_connector_config *connector, const sl_table_info *table) {
    SL_FOR_EACH (sink, &connector->sinks)
        for (size_t i = 0; i < table->columns.count; i++)
            if (is_masked_key(sink, table->name, &table->columns.items[i]) &&
                sl_sink_takes_rows(sink, table))
                return true;
    return false;
}

json_t *sl_key_parse(sl_bytes key) {
    /* A number in a key is a FLOAT64. */
    return json_loadb(key.data, key.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

bool sl_key_has_columns(sl_bytes key, sl_columns columns) {
    json_auto_t *object = sl_key_parse(key);
    size_t count = 0;
    for (size_t i = 0; i < columns.count; i++) {
        if (columns.items[i].is_key && json_object_get(object, columns.items[i].name.data) == NULL)
            return false;
        count += columns.items[i].is_key;
    }
    return json_is_object(object) && json_object_size(object) == count;
}

static bool is_hash_or_null(const json_t *value) {
    return json_is_null(value) ||
           (json_string_length(value) == HASH_DIGITS &&
            strspn(json_string_value(value), "0123456789abcdef") == HASH_DIGITS);
}

bool sl_key_may_be_shown(sl_bytes key, const sl_sink_config *sink, const char *table,
                         sl_columns columns) {
    json_auto_t *object = sl_key_parse(key);
    for (size_t i = 0; i < columns.count; i++)
        if (is_masked_key(sink, table, &columns.items[i]) &&
            !is_hash_or_null(json_object_get(object, columns.items[i].name.data)))
            return false;
    return true;
}
