#include "encode/row.h"

enum { MS_PER_DAY = 86400000 };

/* Lays an object's values over one row, or two. */
static inline bool overlay(sl_table_plan *plan, sl_bytes object, sl_json_cell *row,
                           sl_json_cell *other_row) {
    sl_column_walker members = sl_column_walker_scan(&plan->index, object);
    while (sl_column_walker_next(&members))
        row[members.place] = other_row[members.place] = members.value;
    return !members.met_unknown_column;
}

bool sl_rows_read(sl_table_plan *plan, const sl_change_record *record, const sl_mod *mod,
                  sl_json_cell *before, sl_json_cell *after) {
    memset(before, 0, plan->columns.count * sizeof *before);
    memset(after, 0, plan->columns.count * sizeof *after);
    /* Only with this capture type is a column that has a new value and no old one unchanged.
     * Literal rows have just the values that the mod gives for them. */
    bool new_is_old_too =
        record->operation == SL_UPDATE && plan->setup->format_config->rows != SL_ROWS_LITERAL &&
        sl_capture_named(record->capture_type) == SL_CAPTURE_NEW_ROW_AND_OLD_VALUES;
    bool takes_look_ups =
        mod->looked_up.size > 0 && plan->setup->format_config->rows == SL_ROWS_LOOKUP;
    return overlay(plan, mod->key, before, after) &&
           (!takes_look_ups || overlay(plan, mod->looked_up, before, after)) &&
           (!takes_look_ups || mod->looked_up_after.size == 0 ||
            overlay(plan, mod->looked_up_after, after, after)) &&
           (record->operation == SL_DELETE ||
            overlay(plan, mod->new_values, after, new_is_old_too ? before : after)) &&
           (record->operation == SL_INSERT || overlay(plan, mod->old_values, before, before));
}

int64_t sl_row_event_ms(const sl_change *change, const sl_json_cell *row) {
    const sl_column *column = change->table_plan->ts_column;
    if (column != NULL && row[column - change->table_plan->columns.items].kind != SL_JSON_NULL) {
        sl_bytes text = row[column - change->table_plan->columns.items].text;
        sl_timestamp timestamp;
        int64_t number;
        if (column->type.code == SL_TYPE_TIMESTAMP && sl_timestamp_parse_value(text, &timestamp))
            return timestamp.seconds * 1000 + timestamp.nanos / SL_MILLISECOND;
        if (column->type.code == SL_TYPE_DATE && sl_date_parse(text, &number))
            return number * MS_PER_DAY;
        if (column->type.code == SL_TYPE_INT64 && sl_bytes_to_int64(text, &number))
            return number;
    }
    return change->record->commit_time / SL_MILLISECOND;
}

void sl_row_describe(sl_buffer *out, const sl_table_plan *plan, bool more_follow) {
    for (size_t i = 0; i < plan->columns.count; i++) {
        const sl_column *column = &plan->columns.items[i];
        sl_bytes name = plan->field_names[i];
        SL_AUTO_FREE char *space = sl_format("%s.%s", plan->space, name.data);
        sl_buffer_printf(out, "{\"name\":\"%s\",\"type\":", name.data);
        sl_value_describe(out, &column->type, plan->as_text, space);
        if (!sl_bytes_equal(name, column->name)) {
            sl_buffer_add(out, SL_LITERAL(",\"column\":"));
            sl_json_add_string(out, column->name);
        }
        sl_buffer_add(out, SL_LITERAL(",\"default\":null}"));
        if (more_follow || i + 1 < plan->columns.count)
            sl_buffer_add_char(out, ',');
    }
}

static inline void write_cell(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row,
                              size_t place) {
    const sl_column *column = &plan->columns.items[place];
    sl_write_field(&datum->values.writer, plan->field_names[place]);
    if (SL_UNLIKELY(!sl_value_write(&datum->values, &column->type, &row[place])))
        datum->mismatch = column;
}

void sl_row_write(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row,
                  const sl_json_cell *earlier) {
    sl_row_write_cells(datum, plan, row, earlier, write_cell);
}
