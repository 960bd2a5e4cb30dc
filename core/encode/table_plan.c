#include "encode/table_plan.h"

#include <strings.h>

#include "encode/format.h"
#include "encode/names.h"
#include "encode/pattern.h"

void sl_table_plan_warn(const sl_table_plan *table_plan, const sl_column *column,
                        const char *what) {
    const sl_encoder_setup *setup = table_plan->setup;
    SL_AUTO_FREE char *text =
        sl_format("column %s.%s %s", table_plan->table, column->name.data, what);
    if (sl_schema_cache_is_first_warning(setup->schemas, text))
        sl_log(&setup->log, SL_LOG_WARN, "%s", text);
}

static void insert_by_ordinal(sl_column *items, size_t count, const sl_column *column) {
    size_t at = count;
    for (; at > 0 && items[at - 1].ordinal > column->ordinal; at--)
        items[at] = items[at - 1];
    items[at] = *column;
}

/* All of the table's columns. Where the record and the catalogue disagree, the record is right. */
static sl_columns merge_columns(const sl_change_record *record) {
    sl_columns own = record->columns, table = record->table_columns;
    SL_AUTO_FREE sl_column *items = sl_alloc((own.count + table.count) * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < own.count; i++) {
        sl_column column = own.items[i];
        const sl_column *defined = sl_columns_find(table, column.name);
        if (defined != NULL && column.is_key) {
            column.is_not_null = defined->is_not_null;
            column.key_ordinal = defined->key_ordinal;
        }
        insert_by_ordinal(items, count++, &column);
    }
    for (size_t i = 0; !sl_change_lists_all_columns(record) && i < table.count; i++)
        if (sl_columns_find(own, table.items[i].name) == NULL)
            insert_by_ordinal(items, count++, &table.items[i]);
    return sl_columns_copy(sl_columns_make(items, count));
}

/* With any underscores after it, so that adding one more never makes two names one. */
static bool is_reserved(const char *name, const char *const *reserved) {
    for (; reserved != NULL && *reserved != NULL; reserved++) {
        size_t length = strlen(*reserved);
        if (strncasecmp(name, *reserved, length) == 0 &&
            name[length + strspn(name + length, "_")] == '\0')
            return true;
    }
    return false;
}

static sl_field make_field(const sl_table_plan *table_plan, const sl_format_ops *format,
                           const sl_column *column) {
    sl_buffer name = {0};
    sl_avro_add_field_name(&name, table_plan->columns, column->name);
    if (is_reserved(sl_buffer_text(&name), format->reserved_names))
        sl_buffer_add_char(&name, '_');
    return (sl_field){.name = sl_text(sl_buffer_text(&name))};
}

static sl_status find_ts_column(sl_table_plan *table_plan, sl_error *err) {
    sl_strings patterns = table_plan->setup->format_config->ts_column;
    for (size_t i = 0; i < patterns.count; i++) {
        for (size_t place = 0; place < table_plan->columns.count; place++) {
            const sl_column *column = &table_plan->columns.items[place];
            if (!sl_column_matches(sl_text(patterns.items[i]), table_plan->table,
                                   column->name.data))
                continue;
            sl_type_code code = column->type.is_array ? SL_TYPE_UNKNOWN : column->type.code;
            if (code != SL_TYPE_TIMESTAMP && code != SL_TYPE_DATE && code != SL_TYPE_INT64)
                return sl_fail(err, SL_FATAL,
                               "ts_column: %s.%s is not a TIMESTAMP, a DATE or an INT64 of "
                               "milliseconds; name another, as Table.Column",
                               table_plan->table, column->name.data);
            table_plan->ts_column = column;
            return SL_OK;
        }
    }
    return SL_OK;
}

/* The event time would either show what is hidden, or silently be the commit time. */
static sl_status check_ts_column_is_shown(const sl_table_plan *table_plan, sl_columns all,
                                          sl_error *err) {
    const sl_format_config *format_config = table_plan->setup->format_config;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].name.data;
        if (sl_column_matches_any(format_config->ts_column, table_plan->table, name) &&
            sl_format_config_hides_column(format_config, table_plan->table, name,
                                          all.items[i].is_key))
            return sl_fail(err, SL_FATAL,
                           "ts_column: %s.%s is hidden by include_columns, exclude_columns or "
                           "mask_columns; show it, or name another",
                           table_plan->table, name);
    }
    return SL_OK;
}

static sl_status add_schema(sl_table_plan *table_plan,
                            void (*describe)(sl_buffer *, const sl_table_plan *),
                            const sl_schema **schema, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    describe(&json, table_plan);
    return sl_schema_cache_add(table_plan->setup->schemas, sl_buffer_bytes(&json), schema, err);
}

static sl_status make_typed(sl_table_plan *table_plan, sl_columns watched, sl_error *err) {
    const sl_format_ops *format = table_plan->format;
    table_plan->index = sl_column_index_make(table_plan->columns);
    table_plan->fields = sl_alloc(table_plan->columns.count * sizeof *table_plan->fields);
    for (size_t i = 0; i < table_plan->columns.count; i++) {
        const sl_column *column = &table_plan->columns.items[i];
        table_plan->fields[i] = make_field(table_plan, format, column);
        if (column->type.code == SL_TYPE_UNKNOWN)
            sl_table_plan_warn(
                table_plan, column,
                "has a type that this version does not know, so its values are written "
                "as their JSON text");
    }
    if (table_plan->index.by_name.count < table_plan->columns.count)
        return sl_fail(err, SL_FATAL, "two columns of table %s have one name", table_plan->table);

    sl_buffer space = {0};
    sl_buffer_add(&space, SL_LITERAL("spanline.tables."));
    sl_avro_add_namespace(&space, sl_text(table_plan->table));
    table_plan->space = sl_buffer_text(&space);
    table_plan->as_text = format->as_text;
    if (table_plan->setup->format_config->timestamps == SL_TIMESTAMPS_TEXT)
        table_plan->as_text |= SL_TEXT_TIMESTAMPS;

    SL_TRY(find_ts_column(table_plan, err));
    if (format->make_plan != NULL)
        SL_TRY(format->make_plan(table_plan, watched, err));
    if (format->describe_key != NULL)
        SL_TRY(add_schema(table_plan, format->describe_key, &table_plan->key_schema, err));
    return add_schema(table_plan, format->describe, &table_plan->schema, err);
}

sl_status sl_table_plan_make(const sl_encoder_setup *setup, const sl_format_ops *format,
                             const sl_change_record *record, sl_table_plan **out, sl_error *err) {
    sl_table_plan *table_plan = *out = sl_alloc(sizeof *table_plan);
    table_plan->setup = setup;
    table_plan->format = format;
    table_plan->table = sl_bytes_dup(record->table);
    SL_AUTO(sl_columns_free) sl_columns all = merge_columns(record);
    SL_TRY(sl_column_filter_make(setup->format_config, table_plan->table, all, &table_plan->filter,
                                 err));
    const sl_column_filter *filter = table_plan->filter;
    if (sl_column_filter_withholds_table(filter))
        return SL_OK;
    table_plan->listed = filter != NULL ? sl_column_filter_columns(filter, record->columns)
                                        : sl_columns_copy(record->columns);
    if (format->fixed_schema != NULL) {
        table_plan->schema = format->fixed_schema();
        return SL_OK;
    }
    SL_TRY(check_ts_column_is_shown(table_plan, all, err));
    table_plan->columns =
        filter != NULL ? sl_column_filter_columns(filter, all) : sl_columns_copy(all);
    return make_typed(table_plan, all, err);
}

void sl_table_plan_free(sl_table_plan *table_plan) {
    if (table_plan->plan != NULL)
        table_plan->format->free_plan(table_plan);
    for (size_t i = 0; i < table_plan->columns.count; i++)
        free((char *)table_plan->fields[i].name.data);
    free(table_plan->fields);
    sl_column_index_free(&table_plan->index);
    sl_columns_free(&table_plan->columns);
    sl_columns_free(&table_plan->listed);
    sl_column_filter_free(table_plan->filter);
    free(table_plan->space);
    free(table_plan->table);
    free(table_plan);
}
