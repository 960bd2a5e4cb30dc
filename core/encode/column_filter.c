#include "encode/column_filter.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>

#include "base/text/decimal.h"
#include "encode/mask.h"
#include "encode/pattern.h"
#include "encode/value.h"
#include "model/key.h"

typedef enum action { KEEP, EXCLUDE, REPLACE, HASH } action;

typedef struct rule {
    action action;
    sl_buffer replacement; /* JSON. */
    bool becomes_string, becomes_null;
    bool is_watched; /* By update_columns. */
} rule;

struct sl_column_filter {
    sl_columns columns;
    sl_column_index index;
    bool filters_updates, withholds_table;
    struct hmac_sha256_ctx hmac;
    sl_buffer content, spelling;
    rule rules[];
};

/* Rules ----------------------------------------------------------------------------------------*/

/* Checks the types that are strings to Avro, but for which not any string will do. */
static bool is_spelled_as(sl_type_code code, sl_bytes text) {
    sl_json json = sl_json_scan(text);
    sl_json_value value;
    sl_decimal number;
    switch (code) {
    case SL_TYPE_JSON:
        return sl_json_next(&json, &value) && sl_json_finish(&json);
    case SL_TYPE_PG_NUMERIC:
        return sl_decimal_parse(text, &number);
    case SL_TYPE_UUID:
        return text.size == 36 && strspn(text.data, "0123456789abcdef-") == text.size;
    default:
        return code != SL_TYPE_UNKNOWN;
    }
}

/* A constant takes the column's type if it is a value of it, in Spanner's spelling. */
static void choose_constant(rule *chosen, const sl_column *column, sl_bytes constant) {
    SL_AUTO(sl_buffer_free) sl_buffer trial = {0};
    sl_value_writer values = {.writer = {.out = &trial}};
    sl_json_value value = {SL_JSON_STRING, false, constant};
    sl_type_code code = column->type.code;
    chosen->becomes_string =
        !is_spelled_as(code, constant) || !sl_value_write_present(&values, &column->type, &value);
    sl_buffer_free(&values.scratch);

    sl_type_code spelled_as = code == SL_TYPE_FLOAT32 ? SL_TYPE_FLOAT64 : code;
    SL_ASSERT(sl_key_add_value(&chosen->replacement, SL_JSON_STRING, constant,
                               chosen->becomes_string ? SL_TYPE_STRING : spelled_as));
}

static rule choose_rule(const sl_format_config *config, const char *table,
                        const sl_column *column) {
    const char *name = column->name.data;
    rule chosen = {.is_watched = sl_column_matches_any(config->update_columns, table, name)};
    sl_mask mask;
    if (sl_format_config_omits_column(config, table, name, column->is_key)) {
        chosen.action = EXCLUDE;
    } else if (sl_mask_find(config->mask_columns, table, name, &mask)) {
        chosen.action = mask.kind == SL_MASK_HASH ? HASH : REPLACE;
        chosen.becomes_string = mask.kind == SL_MASK_HASH;
        chosen.becomes_null = mask.kind == SL_MASK_NULL;
        if (mask.kind == SL_MASK_CONSTANT)
            choose_constant(&chosen, column, mask.constant);
        else if (chosen.becomes_null)
            sl_buffer_add(&chosen.replacement, SL_LITERAL("null"));
    }
    return chosen;
}

/* Also one that the record does not list, but has a value for. */
static bool may_hide_a_column(const sl_format_config *config, const char *table) {
    sl_mask mask;
    return config->include_columns.count > 0 ||
           sl_column_matches_any(config->exclude_columns, table, NULL) ||
           sl_mask_find(config->mask_columns, table, NULL, &mask);
}

sl_status sl_column_filter_make(const sl_format_config *config, const char *table,
                                sl_columns columns, sl_column_filter **out, sl_error *err) {
    sl_column_filter *filter = sl_alloc(sizeof *filter + columns.count * sizeof(rule));
    filter->columns = sl_columns_copy(columns);
    filter->index = sl_column_index_make(filter->columns);
    filter->filters_updates = sl_column_matches_any(config->update_columns, table, NULL);
    filter->withholds_table = !sl_format_config_admits_columns(config, table, filter->columns);
    if (config->mask_key != NULL)
        hmac_sha256_set_key(&filter->hmac, strlen(config->mask_key),
                            (const uint8_t *)config->mask_key);

    sl_status status = SL_OK;
    bool has_effect = filter->filters_updates || may_hide_a_column(config, table);
    for (size_t i = 0; i < columns.count; i++) {
        const sl_column *column = &filter->columns.items[i];
        action chosen = (filter->rules[i] = choose_rule(config, table, column)).action;
        if (column->is_key && !filter->withholds_table && (chosen == EXCLUDE || chosen == REPLACE))
            status = sl_fail(err, SL_FATAL,
                             "%s: %s.%s is in the primary key, and without it rows would merge; "
                             "leave it, or hash it with mask_columns = [\"%s.%s=hash\"]",
                             chosen == EXCLUDE ? "exclude_columns" : "mask_columns", table,
                             column->name.data, table, column->name.data);
    }
    *out = status == SL_OK && has_effect ? filter : NULL;
    if (*out == NULL)
        sl_column_filter_free(filter);
    return status;
}

void sl_column_filter_free(sl_column_filter *filter) {
    if (filter == NULL)
        return;
    for (size_t i = 0; i < filter->columns.count; i++)
        sl_buffer_free(&filter->rules[i].replacement);
    sl_column_index_free(&filter->index);
    sl_columns_free(&filter->columns);
    sl_buffer_free(&filter->content);
    sl_buffer_free(&filter->spelling);
    free(filter);
}

bool sl_column_filter_withholds_table(const sl_column_filter *filter) {
    return filter != NULL && filter->withholds_table;
}

sl_columns sl_column_filter_columns(const sl_column_filter *filter, sl_columns columns) {
    if (filter == NULL)
        return sl_columns_copy(columns);
    SL_AUTO_FREE sl_column *items = sl_alloc(columns.count * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < columns.count; i++) {
        const sl_column *own = sl_map_get(&filter->index.by_name, columns.items[i].name);
        const rule *applied = &filter->rules[own - filter->columns.items];
        if (applied->action == EXCLUDE)
            continue;
        sl_column *column = &items[count++];
        *column = columns.items[i];
        column->is_not_null &= !applied->becomes_null;
        if (!applied->becomes_string)
            continue;
        column->type = (sl_column_type){.code = SL_TYPE_STRING,
                                        .is_array = own->type.is_array && applied->action == HASH};
        column->type_json =
            column->type.is_array
                ? SL_LITERAL("{\"array_element_type\":{\"code\":\"STRING\"},\"code\":\"ARRAY\"}")
                : SL_LITERAL("{\"code\":\"STRING\"}");
    }
    return sl_columns_copy(sl_columns_make(items, count));
}

/* Changes --------------------------------------------------------------------------------------*/

bool sl_column_filter_passes(sl_column_filter *filter, const sl_change_record *record,
                             const sl_mod *mod) {
    if (!filter->filters_updates || record->operation != SL_UPDATE)
        return true;
    /* NEW_ROW does not tell what was written, so there every column counts. */
    bool by_old = sl_capture_named(record->capture_type) == SL_CAPTURE_NEW_ROW_AND_OLD_VALUES;
    sl_column_walker written =
        sl_column_walker_scan(&filter->index, by_old ? mod->old_values : mod->new_values);
    while (sl_column_walker_next(&written))
        if (filter->rules[written.place].is_watched)
            return true;
    return written.met_unknown_column;
}

/* The text that is hashed: one for each value, however Spanner spelled it. */
static sl_bytes hashed_text(sl_column_filter *filter, sl_type_code code,
                            const sl_json_value *value) {
    sl_bytes content;
    filter->content.size = filter->spelling.size = 0;
    if (!sl_json_content(value, &filter->content, &content))
        return value->text;
    code = code == SL_TYPE_FLOAT32 ? SL_TYPE_FLOAT64 : code;
    bool has_spellings = code == SL_TYPE_INT64 || code == SL_TYPE_FLOAT64 ||
                         code == SL_TYPE_NUMERIC || code == SL_TYPE_TIMESTAMP ||
                         code == SL_TYPE_UUID;
    if (!has_spellings || !sl_key_add_value(&filter->spelling, value->kind, content, code))
        return content;
    sl_bytes spelled = sl_buffer_bytes(&filter->spelling);
    return spelled.data[0] == '"' ? (sl_bytes){spelled.data + 1, spelled.size - 2} : spelled;
}

static void add_hash(sl_column_filter *filter, sl_buffer *out, sl_type_code code,
                     const sl_json_value *value) {
    if (value->kind == SL_JSON_NULL) {
        sl_buffer_add(out, SL_LITERAL("null"));
        return;
    }
    sl_bytes text = hashed_text(filter, code, value);
    uint8_t digest[SHA256_DIGEST_SIZE];
    char digits[2 * SHA256_DIGEST_SIZE];
    hmac_sha256_update(&filter->hmac, text.size, (const uint8_t *)text.data);
    hmac_sha256_digest(&filter->hmac, sizeof digest, digest);
    base16_encode_update(digits, sizeof digest, digest);
    sl_json_add_string(out, (sl_bytes){digits, sizeof digits});
}

static void add_hashes(sl_column_filter *filter, sl_buffer *out, const sl_column_type *type,
                       const sl_json_value *value) {
    if (!type->is_array || value->kind != SL_JSON_ARRAY) {
        add_hash(filter, out, type->code, value);
        return;
    }
    sl_writer writer = {out, .is_json = true};
    sl_json json = sl_json_scan(value->text);
    sl_json_enter(&json, '[');
    sl_write_array_start(&writer, 0);
    for (sl_json_value element; sl_json_element(&json) && sl_json_next(&json, &element);) {
        sl_write_item(&writer);
        add_hash(filter, out, type->code, &element);
    }
    sl_write_array_end(&writer);
}

bool sl_column_filter_add_object(sl_column_filter *filter, sl_buffer *out, sl_bytes object) {
    sl_writer writer = {out, .is_json = true};
    sl_column_walker members = sl_column_walker_scan(&filter->index, object);
    sl_write_record_start(&writer);
    bool is_whole = true;
    while (sl_column_walker_next(&members) || members.met_unknown_column) {
        if (SL_UNLIKELY(members.met_unknown_column)) {
            is_whole = members.met_unknown_column = false;
            continue;
        }
        const rule *applied = &filter->rules[members.place];
        if (applied->action == EXCLUDE)
            continue;
        sl_write_field(&writer, members.name.text);
        if (applied->action == HASH)
            add_hashes(filter, out, &filter->columns.items[members.place].type, &members.value);
        else
            sl_buffer_add(out, applied->action == KEEP ? sl_json_written(&members.value)
                                                       : sl_buffer_bytes(&applied->replacement));
    }
    sl_write_record_end(&writer);
    return is_whole;
}
