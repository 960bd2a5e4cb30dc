#include "encode/table_plan.h"

#include <strings.h>

#include "encode/format.h"
#include "encode/names.h"
#include "encode/pattern.h"

void sl_layout_warn(const sl_layout *layout, const sl_column *column, const char *what) {
    const sl_encoder_setup *setup = layout->setup;
    SL_AUTO_FREE char *text = sl_format("column %s.%s %s", layout->table, column->name.data, what);
    if (sl_schema_set_is_news(setup->schemas, text))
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

static sl_field make_field(const sl_layout *layout, const sl_format_ops *format,
                           const sl_column *column) {
    sl_buffer name = {0};
    sl_avro_add_field_name(&name, layout->columns, column->name);
    if (is_reserved(sl_buffer_text(&name), format->reserved_names))
        sl_buffer_add_char(&name, '_');
    return (sl_field){.name = sl_text(sl_buffer_text(&name))};
}

static sl_status find_ts_column(sl_layout *layout, sl_error *err) {
    sl_strings patterns = layout->setup->style->ts_column;
    for (size_t i = 0; i < patterns.count; i++) {
        for (size_t place = 0; place < layout->columns.count; place++) {
            const sl_column *column = &layout->columns.items[place];
            if (!sl_column_matches(sl_text(patterns.items[i]), layout->table, column->name.data))
                continue;
            sl_type_code code = column->type.is_array ? SL_TYPE_UNKNOWN : column->type.code;
            if (code != SL_TYPE_TIMESTAMP && code != SL_TYPE_DATE && code != SL_TYPE_INT64)
                return sl_fail(err, SL_FATAL,
                               "ts_column: %s.%s is not a TIMESTAMP, a DATE or an INT64 of "
                               "milliseconds; name another, as Table.Column",
                               layout->table, column->name.data);
            layout->ts_column = column;
            return SL_OK;
        }
    }
    return SL_OK;
}

/* The event time would either show what is hidden, or silently be the commit time. */
static sl_status check_ts_column_is_shown(const sl_layout *layout, sl_columns all, sl_error *err) {
    const sl_style *style = layout->setup->style;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].name.data;
        if (sl_column_matches_any(style->ts_column, layout->table, name) &&
            sl_style_hides_column(style, layout->table, name, all.items[i].is_key))
            return sl_fail(err, SL_FATAL,
                           "ts_column: %s.%s is hidden by include_columns, exclude_columns or "
                           "mask_columns; show it, or name another",
                           layout->table, name);
    }
    return SL_OK;
}

static sl_status add_schema(sl_layout *layout, void (*describe)(sl_buffer *, const sl_layout *),
                            const sl_schema **schema, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    describe(&json, layout);
    return sl_schema_set_add(layout->setup->schemas, sl_buffer_bytes(&json), schema, err);
}

static sl_status make_typed(sl_layout *layout, sl_columns watched, sl_error *err) {
    const sl_format_ops *format = layout->format;
    layout->index = sl_column_index_make(layout->columns);
    layout->fields = sl_alloc(layout->columns.count * sizeof *layout->fields);
    for (size_t i = 0; i < layout->columns.count; i++) {
        const sl_column *column = &layout->columns.items[i];
        layout->fields[i] = make_field(layout, format, column);
        if (column->type.code == SL_TYPE_UNKNOWN)
            sl_layout_warn(layout, column,
                           "has a type that this version does not know, so its values are written "
                           "as their JSON text");
    }
    if (layout->index.by_name.count < layout->columns.count)
        return sl_fail(err, SL_FATAL, "two columns of table %s have one name", layout->table);

    sl_buffer space = {0};
    sl_buffer_add(&space, SL_LITERAL("spanline.tables."));
    sl_avro_add_namespace(&space, sl_text(layout->table));
    layout->space = sl_buffer_text(&space);
    layout->as_text = format->as_text;
    if (layout->setup->style->timestamps == SL_TIMESTAMPS_TEXT)
        layout->as_text |= SL_TEXT_TIMESTAMPS;

    SL_TRY(find_ts_column(layout, err));
    if (format->make_plan != NULL)
        SL_TRY(format->make_plan(layout, watched, err));
    if (format->describe_key != NULL)
        SL_TRY(add_schema(layout, format->describe_key, &layout->key_schema, err));
    return add_schema(layout, format->describe, &layout->schema, err);
}

sl_status sl_layout_make(const sl_encoder_setup *setup, const sl_format_ops *format,
                         const sl_change_record *record, sl_layout **out, sl_error *err) {
    sl_layout *layout = *out = sl_alloc(sizeof *layout);
    layout->setup = setup;
    layout->format = format;
    layout->table = sl_bytes_dup(record->table);
    SL_AUTO(sl_columns_free) sl_columns all = merge_columns(record);
    SL_TRY(sl_screen_make(setup->style, layout->table, all, &layout->screen, err));
    const sl_screen *screen = layout->screen;
    if (sl_screen_withholds_table(screen))
        return SL_OK;
    layout->listed = screen != NULL ? sl_screen_columns(screen, record->columns)
                                    : sl_columns_copy(record->columns);
    if (format->fixed_schema != NULL) {
        layout->schema = format->fixed_schema();
        return SL_OK;
    }
    SL_TRY(check_ts_column_is_shown(layout, all, err));
    layout->columns = screen != NULL ? sl_screen_columns(screen, all) : sl_columns_copy(all);
    return make_typed(layout, all, err);
}

void sl_layout_free(sl_layout *layout) {
    if (layout->plan != NULL)
        layout->format->free_plan(layout);
    for (size_t i = 0; i < layout->columns.count; i++)
        free((char *)layout->fields[i].name.data);
    free(layout->fields);
    sl_column_index_free(&layout->index);
    sl_columns_free(&layout->columns);
    sl_columns_free(&layout->listed);
    sl_screen_free(layout->screen);
    free(layout->space);
    free(layout->table);
    free(layout);
}
