#include "encode/format_config.h"

#include "base/hash.h"
#include "encode/debezium/logical_tables.h"
#include "encode/debezium/metadata.h"
#include "encode/mask.h"
#include "encode/pattern.h"

enum { LEAST_MASK_KEY_BYTES = 16 };

const char *const sl_format_names[] = {"mod", "mutation", "chronon", "record", "debezium", NULL};
const char *const sl_encoding_names[] = {"avro", "json", NULL};
const char *const sl_rows_names[] = {"lookup", "captured", "debezium", NULL};
const char *const sl_timestamps_names[] = {"micros", "text", NULL};
const char *const sl_chronon_layout_names[] = {"envelope", "flat", NULL};
const char *const sl_unwrap_deletes_names[] = {"rewrite", "tombstone", "null", NULL};

static bool has_event_time(const sl_format_config *format_config) {
    return format_config->format == SL_FORMAT_MUTATION ||
           format_config->format == SL_FORMAT_CHRONON;
}

static sl_status check_applies(const sl_format_config *format_config, const char *setting,
                               bool is_set, bool applies, sl_error *err) {
    if (is_set && !applies)
        return sl_fail(err, SL_FATAL,
                       "%s: it has no effect on the format \"%s\"; remove it, or change format",
                       setting, sl_format_names[format_config->format]);
    return SL_OK;
}

static sl_status check_masks(const sl_format_config *format_config, sl_error *err) {
    for (size_t i = 0; i < format_config->mask_columns.count; i++) {
        sl_mask mask;
        if (!sl_mask_parse(format_config->mask_columns.items[i], &mask))
            return sl_fail(err, SL_FATAL,
                           "mask_columns: write item %zu as \"Table.Column=null\", "
                           "\"Table.Column=hash\" or \"Table.Column=constant:TEXT\"",
                           i + 1);
        if (mask.kind == SL_MASK_HASH && format_config->mask_key == NULL)
            return sl_fail(
                err, SL_FATAL,
                "mask_columns: a hash needs a secret; add mask_key = \"${env:MASK_KEY}\"");
    }
    if (format_config->mask_key != NULL && strlen(format_config->mask_key) < LEAST_MASK_KEY_BYTES)
        return sl_fail(err, SL_FATAL,
                       "mask_key: one of under %d bytes could be guessed; `openssl rand -hex 32` "
                       "makes a good one",
                       LEAST_MASK_KEY_BYTES);
    return SL_OK;
}

static sl_status check_unwrap(const sl_format_config *format_config, sl_error *err) {
    const sl_unwrap_config *unwrap = &format_config->unwrap;
    if (!unwrap->is_on && (unwrap->fields.count > 0 || unwrap->deletes != SL_DELETES_REWRITE))
        return sl_fail(err, SL_FATAL, "%s: it has no effect without unwrap = true",
                       unwrap->fields.count > 0 ? "unwrap_fields" : "unwrap_deletes");
    if (unwrap->deletes == SL_DELETES_NULL && format_config->encoding != SL_ENCODING_JSON)
        return sl_fail(err, SL_FATAL,
                       "unwrap_deletes: only JSON has a null that is no tombstone; choose "
                       "\"tombstone\"");
    if (unwrap->fields.count > SL_MAX_UNWRAP_FIELDS)
        return sl_fail(err, SL_FATAL, "unwrap_fields: there can be %d at most",
                       SL_MAX_UNWRAP_FIELDS);
    sl_metadata_field field;
    for (size_t i = 0; i < unwrap->fields.count; i++)
        if (!sl_metadata_field_parse(unwrap->fields.items[i], &field))
            return sl_fail(err, SL_FATAL,
                           "unwrap_fields: write item %zu as \"name=member\", with a member of the "
                           "envelope such as op, ts_ms or source.table",
                           i + 1);
    return SL_OK;
}

sl_status sl_format_config_validate(const sl_format_config *format_config, sl_error *err) {
    bool is_debezium = format_config->format == SL_FORMAT_DEBEZIUM;
    bool is_chronon = format_config->format == SL_FORMAT_CHRONON;
    bool is_mutation = has_event_time(format_config);
    SL_TRY(check_applies(format_config, "rows", format_config->rows != SL_ROWS_UNCHOSEN,
                         is_mutation || is_debezium, err));
    SL_TRY(check_applies(format_config, "ts_column", format_config->ts_column.count > 0,
                         is_mutation, err));
    SL_TRY(check_applies(format_config, "timestamps",
                         format_config->timestamps != SL_TIMESTAMPS_MICROS, is_mutation, err));
    SL_TRY(check_applies(format_config, "chronon_layout",
                         format_config->chronon_layout != SL_CHRONON_ENVELOPE, is_chronon, err));
    SL_TRY(check_applies(format_config, "json_schemas", !format_config->json_schemas, is_debezium,
                         err));
    SL_TRY(check_applies(format_config, "unwrap", format_config->unwrap.is_on, is_debezium, err));
    SL_TRY(check_applies(format_config, "logical_tables", format_config->logical.tables.count > 0,
                         is_debezium, err));
    SL_TRY(check_unwrap(format_config, err));
    SL_TRY(sl_logical_config_validate(&format_config->logical, err));
    if (!is_debezium && format_config->rows == SL_ROWS_DEBEZIUM)
        return sl_fail(err, SL_FATAL,
                       "rows: \"debezium\" is only for the format of that name; use \"lookup\" or "
                       "\"captured\"");
    if (format_config->include_columns.count == 0 && format_config->include_columns.items != NULL)
        return sl_fail(err, SL_FATAL,
                       "include_columns: the list is empty; leave it out to take every column");
    if (is_chronon && format_config->rows == SL_ROWS_CAPTURED)
        return sl_fail(err, SL_FATAL,
                       "rows: Chronon subtracts each row before a change from its aggregates, so "
                       "it needs whole ones; use \"lookup\", or a stream that captures "
                       "NEW_ROW_AND_OLD_VALUES");
    return check_masks(format_config, err);
}

static bool same_list(sl_strings a, sl_strings b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (!sl_same_text(a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

static bool same_unwrap(const sl_unwrap_config *a, const sl_unwrap_config *b) {
    return a->is_on == b->is_on && a->deletes == b->deletes && same_list(a->fields, b->fields);
}

static bool same_logical(const sl_logical_config *a, const sl_logical_config *b) {
    return same_list(a->tables, b->tables) && sl_same_text(a->key_field, b->key_field) &&
           sl_same_text(a->key_value, b->key_value) && a->keeps_value_names == b->keeps_value_names;
}

bool sl_format_config_equal(const sl_format_config *a, const sl_format_config *b) {
    return a->format == b->format && a->encoding == b->encoding && a->rows == b->rows &&
           a->timestamps == b->timestamps && a->chronon_layout == b->chronon_layout &&
           a->json_schemas == b->json_schemas && same_list(a->ts_column, b->ts_column) &&
           same_list(a->update_columns, b->update_columns) &&
           same_list(a->include_columns, b->include_columns) &&
           same_list(a->exclude_columns, b->exclude_columns) &&
           same_list(a->mask_columns, b->mask_columns) && sl_same_text(a->mask_key, b->mask_key) &&
           same_unwrap(&a->unwrap, &b->unwrap) && same_logical(&a->logical, &b->logical);
}

bool sl_format_config_admits_table(const sl_format_config *format_config, const char *table,
                                   const char *column) {
    for (size_t i = 0; i < format_config->include_columns.count; i++) {
        sl_bytes pattern = sl_text(format_config->include_columns.items[i]);
        if (sl_column_pattern_has_one_table(pattern)
                ? sl_column_matches(pattern, table, NULL)
                : column != NULL && sl_column_matches(pattern, table, column))
            return true;
    }
    return format_config->include_columns.count == 0;
}

bool sl_format_config_admits_columns(const sl_format_config *format_config, const char *table,
                                     sl_columns columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (sl_format_config_admits_table(format_config, table, columns.items[i].name.data))
            return true;
    return sl_format_config_admits_table(format_config, table, NULL);
}

bool sl_format_config_omits_column(const sl_format_config *format_config, const char *table,
                                   const char *column, bool is_key) {
    return sl_column_matches_any(format_config->exclude_columns, table, column) ||
           (format_config->include_columns.count > 0 && !is_key &&
            !sl_column_matches_any(format_config->include_columns, table, column));
}

bool sl_format_config_hides_column(const sl_format_config *format_config, const char *table,
                                   const char *column, bool is_key) {
    sl_mask mask;
    return sl_format_config_omits_column(format_config, table, column, is_key) ||
           sl_mask_find(format_config->mask_columns, table, column, &mask);
}

uint64_t sl_format_config_hiding_digest(const sl_format_config *format_config, const char *table) {
    const sl_strings *lists[] = {&format_config->include_columns, &format_config->exclude_columns,
                                 &format_config->mask_columns};
    uint64_t digest = 0;
    for (size_t list = 0; list < SL_COUNT(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const char *entry = lists[list]->items[i];
            if (sl_column_matches((sl_bytes){entry, strcspn(entry, "=")}, table, NULL))
                digest = XXH3_64bits_withSeed(entry, strlen(entry), digest + list) | 1;
        }
    }
    return digest;
}

/* Such an entry admits only the tables that have its column, which a partial record does not tell.
 */
static bool includes_by_wildcard(const sl_format_config *format_config) {
    for (size_t i = 0; i < format_config->include_columns.count; i++)
        if (!sl_column_pattern_has_one_table(sl_text(format_config->include_columns.items[i])))
            return true;
    return false;
}

uint64_t sl_format_traits(int32_t format) {
    static const uint64_t traits[] = {[SL_FORMAT_MOD] = SL_SETUP_FIXED_SCHEMA,
                                      [SL_FORMAT_CHRONON] = SL_SETUP_REFUSES_TOMBSTONES,
                                      [SL_FORMAT_RECORD] =
                                          SL_SETUP_FIXED_SCHEMA | SL_SETUP_TABLE_KEYS,
                                      [SL_FORMAT_DEBEZIUM] = SL_SETUP_EXPECTS_TOMBSTONES};
    return traits[format];
}

sl_needs sl_format_config_needs(const sl_format_config *format_config) {
    bool is_debezium = format_config->format == SL_FORMAT_DEBEZIUM;
    sl_needs needs = format_config->rows == SL_ROWS_LOOKUP ? SL_NEED_ROWS : 0;
    if (format_config->rows != SL_ROWS_UNCHOSEN || is_debezium ||
        includes_by_wildcard(format_config))
        needs |= SL_NEED_COLUMNS;
    if (is_debezium || format_config->format == SL_FORMAT_RECORD)
        needs |= SL_NEED_READING;
    return needs;
}

bool sl_format_config_insists_on_whole_rows(const sl_format_config *format_config) {
    return (has_event_time(format_config) || format_config->format == SL_FORMAT_DEBEZIUM) &&
           format_config->rows == SL_ROWS_UNCHOSEN;
}

static const char *way_to_take_partial_rows(const sl_format_config *format_config) {
    switch (format_config->format) {
    case SL_FORMAT_DEBEZIUM:
        return "rows = \"debezium\", to write NULL for each column that was not sent, as Debezium "
               "does";
    case SL_FORMAT_CHRONON:
        return "format = \"mutation\" and rows = \"captured\", to take what there is, with the "
               "names "
               "of the missing columns";
    default:
        return "rows = \"captured\", to take what there is, with the names of the missing columns";
    }
}

sl_status sl_format_config_fail_partial_rows(const sl_format_config *format_config,
                                             const sl_source_facts *source, sl_bytes capture_type,
                                             sl_error *err) {
    if (source->partial_capture == NULL)
        return sl_fail(err, SL_FATAL,
                       "it was made before the stream was altered to send whole rows, and %.*s "
                       "sends only part of one. Until such changes are passed, set rows = "
                       "\"lookup\", or %s",
                       SL_SPAN(capture_type), way_to_take_partial_rows(format_config));
    return sl_fail(
        err, SL_FATAL,
        "the format \"%s\" has whole rows, and capture type %.*s sends only part of one. Choose: "
        "(1) run `%s`, which serves for the changes made after it; (2) set rows = \"lookup\", to "
        "read the rest from the table while the database's version retention lasts; or (3) set %s",
        sl_format_names[format_config->format], SL_SPAN(capture_type), source->whole_rows_statement,
        way_to_take_partial_rows(format_config));
}
