#include "encode/format_config.h"

#include "base/hash.h"
#include "encode/format.h"
#include "encode/mask.h"
#include "encode/pattern.h"

enum { LEAST_MASK_KEY_BYTES = 16 };

const char *const sl_encoding_names[] = {"avro", "json", NULL};
const char *const sl_encoding_choices[] = {"avro", "json", "parquet", NULL};
static const char *const rows_names[] = {"lookup", "captured", "debezium", NULL};
static const char *const timestamps_names[] = {"micros", "text", NULL};

static const sl_option shared_options[] = {
    {.name = "encoding",
     .type = SL_OPTION_CHOICE,
     .choices = sl_encoding_choices,
     .fallback = "avro",
     .offset = offsetof(sl_format_config, encoding),
     .help = "How a record is written. Only the file sink writes parquet, of mutation or chronon."},
    {.name = "rows",
     .type = SL_OPTION_CHOICE,
     .choices = rows_names,
     .offset = offsetof(sl_format_config, rows),
     .help =
         "Where the stream sends only part of a row: read the rest from the table; take "
         "what there is and name the missing columns; or write NULL for them, as Debezium does."},
    {.name = "timestamps",
     .type = SL_OPTION_CHOICE,
     .choices = timestamps_names,
     .fallback = "micros",
     .offset = offsetof(sl_format_config, timestamps),
     .help = "For mutation and chronon: TIMESTAMP columns as microseconds with the last three "
             "digits in a map, or as text with all nine."},
    {.name = "ts_column",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_format_config, ts_column),
     .help = "For mutation and chronon: the column that gives ts, as Column or Table.Column. Of "
             "several, the first that a table has."},
};

static const sl_option column_options[] = {
    {.name = "update_columns",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_format_config, update_columns),
     .help = "Of the updates to these tables, only those that write one of these columns, each as "
             "Table.Column."},
    {.name = "include_columns",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_format_config, include_columns),
     .help = "Only these columns, each as Column or Table.Column, and the keys of their tables. "
             "Every other table and column is withheld, new ones too."},
    {.name = "exclude_columns",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_format_config, exclude_columns),
     .help = "Not these columns, each as Column or Table.Column."},
    {.name = "mask_columns",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_format_config, mask_columns),
     .help = "Columns to disguise, each as Table.Column=null, Table.Column=hash or "
             "Table.Column=constant:TEXT."},
    {.name = "mask_key",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(sl_format_config, mask_key),
     .help = "The key of those hashes, of 16 bytes or more."},
};

const sl_option_table sl_shared_format_options = SL_OPTION_TABLE(shared_options);
const sl_option_table sl_column_options = SL_OPTION_TABLE(column_options);

static sl_status fail_no_effect(const sl_format_config *config, const char *setting,
                                sl_setting_error *err) {
    if (sl_format_config_gives_cells(config))
        return sl_fail_setting(err, setting,
                               "it has no effect on a sink that takes typed rows; remove it");
    return sl_fail_setting(err, setting,
                           "it has no effect on the format \"%s\"; remove it, or change format",
                           config->format->name);
}

sl_status sl_format_config_check_effect(const sl_format_config *config, const sl_format_ops *owner,
                                        const void *values, sl_setting_error *err) {
    for (const sl_option_dependency *each = owner->dependencies;
         each != NULL && each->option != NULL; each++) {
        const sl_option *needed = sl_option_find(owner->options, each->needs);
        if (!sl_option_is_default(sl_option_find(owner->options, each->option), values) &&
            sl_option_is_default(needed, values))
            return sl_fail_setting(err, each->option, "it has no effect without %s%s", needed->name,
                                   needed->type == SL_OPTION_BOOL ? " = true" : "");
    }
    for (size_t i = 0; owner != config->format && i < owner->options.count; i++)
        if (!sl_option_is_default(&owner->options.options[i], values))
            return fail_no_effect(config, owner->options.options[i].name, err);
    return SL_OK;
}

static sl_status check_masks(const sl_format_config *config, sl_setting_error *err) {
    for (size_t i = 0; i < config->mask_columns.count; i++) {
        sl_mask mask;
        if (!sl_mask_parse(config->mask_columns.items[i], &mask))
            return sl_fail_setting(err, "mask_columns",
                                   "write item %zu as \"Table.Column=null\", "
                                   "\"Table.Column=hash\" or \"Table.Column=constant:TEXT\"",
                                   i + 1);
        if (mask.kind == SL_MASK_HASH && config->mask_key == NULL)
            return sl_fail_setting(err, "mask_columns",
                                   "a hash needs a secret; add mask_key = \"${env:MASK_KEY}\"");
    }
    if (config->mask_key != NULL && strlen(config->mask_key) < LEAST_MASK_KEY_BYTES)
        return sl_fail_setting(err, "mask_key",
                               "one of under %d bytes could be guessed; `openssl rand -hex 32` "
                               "makes a good one",
                               LEAST_MASK_KEY_BYTES);
    return SL_OK;
}

sl_status sl_format_config_validate(const sl_format_config *config, sl_setting_error *err) {
    uint32_t takes = config->format->shared_options;
    if (!(takes & SL_TAKES_ROWS) && config->rows != SL_ROWS_UNCHOSEN)
        return fail_no_effect(config, "rows", err);
    if (!(takes & SL_TAKES_EVENT_TIME) && config->ts_column.count > 0)
        return fail_no_effect(config, "ts_column", err);
    if (!(takes & SL_TAKES_EVENT_TIME) && config->timestamps != SL_TIMESTAMPS_MICROS)
        return fail_no_effect(config, "timestamps", err);
    if (!(takes & SL_TAKES_LITERAL_ROWS) && config->rows == SL_ROWS_LITERAL)
        return sl_fail_setting(
            err, "rows",
            "\"%s\" is only for the format of that name; use \"lookup\" or \"captured\"",
            rows_names[config->rows]);
    if (!(takes & SL_TAKES_PARQUET) && config->encoding == SL_CHOICE_PARQUET)
        return sl_fail_setting(err, "encoding",
                               "\"parquet\" is not for the format \"%s\"; set format to "
                               "\"mutation\" or \"chronon\", or use another encoding",
                               config->format->name);
    if (config->include_columns.count == 0 && config->include_columns.items != NULL)
        return sl_fail_setting(err, "include_columns",
                               "the list is empty; leave it out to take every column");
    if (config->format->validate != NULL)
        SL_TRY(config->format->validate(config, err));
    return check_masks(config, err);
}

bool sl_format_config_equal(const sl_format_config *a, const sl_format_config *b) {
    if (a->format != b->format || a->shows_transactions != b->shows_transactions ||
        a->omits_old_values != b->omits_old_values ||
        !sl_options_equal(sl_shared_format_options, a, b) ||
        !sl_options_equal(sl_column_options, a, b))
        return false;
    return a->own == NULL || b->own == NULL ? a->own == b->own
                                            : sl_options_equal(a->format->options, a->own, b->own);
}

bool sl_format_config_admits_table(const sl_format_config *config, const char *table,
                                   const char *column) {
    for (size_t i = 0; i < config->include_columns.count; i++) {
        sl_bytes pattern = sl_text(config->include_columns.items[i]);
        if (sl_column_pattern_has_one_table(pattern)
                ? sl_column_matches(pattern, table, NULL)
                : column != NULL && sl_column_matches(pattern, table, column))
            return true;
    }
    return config->include_columns.count == 0;
}

bool sl_format_config_admits_columns(const sl_format_config *config, const char *table,
                                     sl_columns columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (sl_format_config_admits_table(config, table, columns.items[i].name.data))
            return true;
    return sl_format_config_admits_table(config, table, NULL);
}

bool sl_format_config_omits_column(const sl_format_config *config, const char *table,
                                   const char *column, bool is_key) {
    return sl_column_matches_any(config->exclude_columns, table, column) ||
           (config->include_columns.count > 0 && !is_key &&
            !sl_column_matches_any(config->include_columns, table, column));
}

bool sl_format_config_hides_column(const sl_format_config *config, const char *table,
                                   const char *column, bool is_key) {
    sl_mask mask;
    return sl_format_config_omits_column(config, table, column, is_key) ||
           sl_mask_find(config->mask_columns, table, column, &mask);
}

uint64_t sl_format_config_hiding_digest(const sl_format_config *config, const char *table) {
    const sl_strings *lists[] = {&config->include_columns, &config->exclude_columns,
                                 &config->mask_columns};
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

bool sl_format_config_has_events(const sl_format_config *config) {
    return config->format->setup_flags & SL_SETUP_EVENTS;
}

bool sl_format_config_gives_cells(const sl_format_config *config) {
    return config->format->setup_flags & SL_SETUP_TYPED_ROWS;
}

sl_needs sl_format_config_needs(const sl_format_config *config) {
    sl_needs needs = config->format->needs;
    if (config->format->option_needs != NULL)
        needs |= config->format->option_needs(config);
    if (config->rows == SL_ROWS_LOOKUP)
        needs |= SL_NEED_ROWS;
    if (config->rows != SL_ROWS_UNCHOSEN)
        needs |= SL_NEED_COLUMNS;
    /* An entry with a wildcard for the table admits only the tables that have its column. A partial
     * record does not list every column, so the source must. */
    for (size_t i = 0; i < config->include_columns.count; i++)
        if (!sl_column_pattern_has_one_table(sl_text(config->include_columns.items[i])))
            needs |= SL_NEED_COLUMNS;
    return needs;
}

bool sl_format_config_insists_on_whole_rows(const sl_format_config *config) {
    return config->format->shared_options & SL_TAKES_ROWS && config->rows == SL_ROWS_UNCHOSEN;
}

bool sl_format_config_is_served_by(const sl_format_config *config, sl_operation operation,
                                   sl_capture capture) {
    return config->omits_old_values ? sl_capture_lists_all_columns(capture, operation)
                                    : sl_capture_has_whole_rows(capture, operation);
}

bool sl_format_config_uses_look_up(const sl_format_config *config, const sl_change_record *record) {
    /* Even an INSERT can lack values, where Spanner leaves out the columns that it did not set. */
    return !config->omits_old_values || record->operation == SL_INSERT ||
           !sl_change_lists_all_columns(record);
}

sl_status sl_format_config_fail_partial_rows(const sl_format_config *config,
                                             const sl_source_facts *source, sl_bytes capture_type,
                                             sl_error *err) {
    if (source->partial_capture == NULL)
        return sl_fail(err, SL_FATAL,
                       "it was made before the stream was altered to send whole rows, and %.*s "
                       "sends only part of one. Until such changes are passed, set rows = "
                       "\"lookup\", or %s",
                       SL_SPAN(capture_type), config->format->partial_rows_advice);
    SL_AUTO_FREE char *subject = sl_format_config_gives_cells(config)
                                     ? sl_strdup("it takes")
                                     : sl_format("the format \"%s\" has", config->format->name);
    return sl_fail(
        err, SL_FATAL,
        "%s whole rows, and capture type %.*s sends only part of one. Choose: "
        "(1) run `%s`, which serves for the changes made after it; (2) set rows = \"lookup\", to "
        "read the rest from the table while the database's version retention lasts; or (3) set %s",
        subject, SL_SPAN(capture_type), source->whole_rows_statement,
        config->format->partial_rows_advice);
}
