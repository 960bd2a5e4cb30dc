#include "encode/table_plan.h"

#include <strings.h>

#include "encode/names.h"
#include "encode/pattern.h"

/* Warns once in a run for each column. */
static void warn_of_unknown_type(const sl_table_plan *plan, const sl_column *column) {
    SL_AUTO_FREE char *text = sl_format("column %s.%s has a type that this version does not know, "
                                        "so its values are written as their JSON text",
                                        plan->table, column->name.data);
    if (sl_schema_cache_is_first_warning(plan->setup->schemas, text))
        sl_log(&plan->setup->log, SL_LOG_WARN, "%s", text);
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
        if (defined != NULL) {
            column.is_not_null = defined->is_not_null;
            column.key_ordinal = defined->key_ordinal;
        }
        if (defined != NULL && column.type.code == SL_TYPE_UNKNOWN &&
            sl_column_types_agree(&column.type, &defined->type)) {
            column.type = defined->type;
            column.type_json = defined->type_json;
        }
        insert_by_ordinal(items, count++, &column);
    }
    for (size_t i = 0; !sl_change_lists_all_columns(record) && i < table.count; i++)
        if (sl_columns_find(own, table.items[i].name) == NULL)
            insert_by_ordinal(items, count++, &table.items[i]);
    return sl_columns_copy(sl_columns_make(items, count));
}

/* A reserved name gets an underscore added. One that has underscores after it counts as reserved
 * too, so that the new name cannot be that of another column. */
static bool is_reserved(const char *name, const char *const *reserved) {
    for (; reserved != NULL && *reserved != NULL; reserved++) {
        size_t length = strlen(*reserved);
        if (strncasecmp(name, *reserved, length) == 0 &&
            name[length + strspn(name + length, "_")] == '\0')
            return true;
    }
    return false;
}

static sl_bytes make_field_name(const sl_table_plan *plan, const sl_column *column) {
    sl_buffer name = {0};
    sl_avro_add_field_name(&name, plan->columns, column->name);
    if (is_reserved(sl_buffer_text(&name), plan->format->reserved_names))
        sl_buffer_add_char(&name, '_');
    return sl_text(sl_buffer_text(&name));
}

static sl_status find_ts_column(sl_table_plan *plan, sl_error *err) {
    sl_strings patterns = plan->setup->format_config->ts_column;
    for (size_t i = 0; i < patterns.count; i++) {
        for (size_t place = 0; place < plan->columns.count; place++) {
            const sl_column *column = &plan->columns.items[place];
            if (!sl_column_matches(sl_text(patterns.items[i]), plan->table, column->name.data))
                continue;
            sl_type_code code = column->type.is_array ? SL_TYPE_UNKNOWN : column->type.code;
            if (code != SL_TYPE_TIMESTAMP && code != SL_TYPE_DATE && code != SL_TYPE_INT64)
                return sl_fail(err, SL_FATAL,
                               "ts_column: %s.%s is not a TIMESTAMP, a DATE or an INT64 of "
                               "milliseconds; name another, as Table.Column",
                               plan->table, column->name.data);
            plan->ts_column = column;
            return SL_OK;
        }
    }
    return SL_OK;
}

/* The event time would either show what is hidden, or silently be the commit time. */
static sl_status check_ts_column_is_shown(const sl_table_plan *plan, sl_columns all,
                                          sl_error *err) {
    const sl_format_config *config = plan->setup->format_config;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].name.data;
        if (sl_column_matches_any(config->ts_column, plan->table, name) &&
            sl_format_config_hides_column(config, plan->table, name, all.items[i].is_key))
            return sl_fail(err, SL_FATAL,
                           "ts_column: %s.%s is hidden by include_columns, exclude_columns or "
                           "mask_columns; show it, or name another",
                           plan->table, name);
    }
    return SL_OK;
}

static sl_status add_schema(sl_table_plan *plan,
                            void (*describe)(sl_buffer *, const sl_table_plan *),
                            const sl_schema **schema, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    describe(&json, plan);
    return sl_schema_cache_add(plan->setup->schemas, sl_buffer_bytes(&json), schema, err);
}

static sl_status make_typed(sl_table_plan *plan, sl_columns watched, sl_error *err) {
    const sl_format_ops *format = plan->format;
    plan->index = sl_column_index_make(plan->columns);
    plan->cell_starts = sl_alloc((plan->columns.count + 1) * sizeof *plan->cell_starts);
    plan->field_names = sl_alloc(plan->columns.count * sizeof *plan->field_names);
    for (size_t i = 0; i < plan->columns.count; i++) {
        const sl_column *column = &plan->columns.items[i];
        plan->field_names[i] = make_field_name(plan, column);
        if (column->type.code == SL_TYPE_UNKNOWN)
            warn_of_unknown_type(plan, column);
    }
    if (plan->index.by_name.count < plan->columns.count)
        return sl_fail(err, SL_FATAL, "two columns of table %s have one name", plan->table);

    sl_buffer space = {0};
    sl_buffer_add(&space, SL_LITERAL("spanline.tables."));
    sl_avro_add_namespace(&space, sl_text(plan->table));
    plan->space = sl_buffer_text(&space);
    plan->as_text = format->as_text;
    if (plan->setup->format_config->timestamps == SL_TIMESTAMPS_TEXT)
        plan->as_text |= SL_TEXT_TIMESTAMPS;

    SL_TRY(find_ts_column(plan, err));
    if (format->make_plan != NULL)
        SL_TRY(format->make_plan(plan, watched, err));
    if (format->describe_key != NULL)
        SL_TRY(add_schema(plan, format->describe_key, &plan->key_schema, err));
    return add_schema(plan, format->describe, &plan->schema, err);
}

sl_status sl_table_plan_make(const sl_encoder_setup *setup, const sl_change_record *record,
                             sl_table_plan **out, sl_error *err) {
    sl_table_plan *plan = *out = sl_alloc(sizeof *plan);
    plan->setup = setup;
    const sl_format_ops *format = plan->format = setup->format_config->format;
    plan->table = sl_bytes_dup(record->table);
    SL_AUTO(sl_columns_free) sl_columns all = merge_columns(record);
    SL_TRY(sl_column_filter_make(setup->format_config, plan->table, all, &plan->filter, err));
    if (sl_column_filter_withholds_table(plan->filter))
        return SL_OK;
    plan->listed = sl_column_filter_columns(plan->filter, record->columns);
    if (format->fixed_schema != NULL) {
        plan->schema = format->fixed_schema();
        return SL_OK;
    }
    SL_TRY(check_ts_column_is_shown(plan, all, err));
    plan->columns = sl_column_filter_columns(plan->filter, all);
    return make_typed(plan, all, err);
}

void sl_table_plan_free(sl_table_plan *plan) {
    if (plan->format_plan != NULL)
        plan->format->free_plan(plan);
    for (size_t i = 0; i < plan->columns.count; i++)
        free((char *)plan->field_names[i].data);
    free(plan->field_names);
    free(plan->cell_starts);
    sl_column_index_free(&plan->index);
    sl_columns_free(&plan->columns);
    sl_columns_free(&plan->listed);
    sl_column_filter_free(plan->filter);
    free(plan->misfit);
    free(plan->space);
    free(plan->table);
    sl_buffer_free(&plan->cache_key);
    free(plan);
}
