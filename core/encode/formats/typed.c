/* The format of a sink whose plugin asks for typed rows. No user chooses it, and no plugin parses
 * it: encode/cells.h does. It is Avro, so that queues, spills and dead letters hold it like any
 * other. Since dead letters keep it, it is a stored format:
 *
 *     record Change { boolean snapshot; union { null, Row } before; union { null, Row } after; }
 *
 * A Row has a field for each column: union { null, T, enum { NOT_CAPTURED } }. */
#include "encode/cells.h"
#include "encode/formats/registry.h"
#include "encode/row.h"
#include "encode/table_schema.h"

static void describe_column(sl_buffer *out, const sl_table_plan *plan, size_t index) {
    const char *name = plan->field_names[index].data;
    SL_AUTO_FREE char *space = sl_format("%s.%s", plan->space, name);
    sl_buffer_printf(out, "%s{\"name\":\"%s\",\"type\":", index > 0 ? "," : "", name);
    sl_value_describe(out, &plan->columns.items[index].type, plan->as_text, space);
    out->size--; /* Opens the union again, for a third branch. */
    sl_buffer_add(out, index > 0 ? SL_LITERAL(",\"spanline.NotCaptured\"]}")
                                 : SL_LITERAL(",{\"type\":\"enum\",\"name\":\"NotCaptured\","
                                              "\"namespace\":\"spanline\","
                                              "\"symbols\":[\"NOT_CAPTURED\"]}]}"));
}

static void describe(sl_buffer *out, const sl_table_plan *plan) {
    sl_buffer_printf(out,
                     "{\"type\":\"record\",\"name\":\"Change\",\"namespace\":\"%s\",\"fields\":["
                     "{\"name\":\"snapshot\",\"type\":\"boolean\"},"
                     "{\"name\":\"before\",\"type\":[\"null\","
                     "{\"type\":\"record\",\"name\":\"Row\",\"fields\":[",
                     plan->space);
    for (size_t i = 0; i < plan->columns.count; i++)
        describe_column(out, plan, i);
    sl_buffer_printf(out, "]}]},{\"name\":\"after\",\"type\":[\"null\",\"%s.Row\"]}],",
                     plan->space);
    sl_table_schema_describe(out, plan->table, plan->columns);
    sl_buffer_add_char(out, '}');
}

static inline void write_cell(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row,
                              size_t place) {
    const sl_column *column = &plan->columns.items[place];
    if (sl_json_cell_is_captured(&row[place])) {
        if (SL_UNLIKELY(!sl_value_write(&datum->values, &column->type, &row[place])))
            datum->mismatch = column;
    } else if (SL_UNLIKELY(column->is_key)) {
        datum->refusal = "its key lacks a column of the table's primary key";
    } else {
        sl_buffer_add(datum->values.writer.out, SL_NOT_CAPTURED_DATUM);
    }
}

static void write_only_key(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row) {
    for (size_t place = 0; place < plan->columns.count; place++) {
        if (plan->columns.items[place].is_key)
            write_cell(datum, plan, row, place);
        else
            sl_buffer_add(datum->values.writer.out, SL_NOT_CAPTURED_DATUM);
    }
}

static void write_change(sl_datum *datum, const sl_change *change) {
    const sl_table_plan *plan = change->table_plan;
    sl_writer *writer = &datum->values.writer;
    bool omits_old_values = plan->setup->format_config->omits_old_values;
    const sl_json_cell *before = omits_old_values && change->after != NULL ? NULL : change->before;
    sl_write_boolean(writer, change->record->is_snapshot);
    if (sl_write_optional(writer, before != NULL)) {
        if (omits_old_values)
            write_only_key(datum, plan, before);
        else
            sl_row_write_cells(datum, plan, before, NULL, write_cell);
    }
    if (sl_write_optional(writer, change->after != NULL))
        sl_row_write_cells(datum, plan, change->after, before, write_cell);
}

const sl_format_ops sl_typed_format = {
    .name = "typed",
    .describe = describe,
    .write = write_change,
    .shared_options = SL_TAKES_ROWS,
    .needs = SL_NEED_COLUMNS, /* For the key's order, and for NOT NULL. */
    .setup_flags = SL_SETUP_TYPED_ROWS,
    .partial_rows_advice = "rows = \"captured\", if the sink can take parts of rows",
    .as_text = SL_TEXT_NUMERICS | SL_TEXT_STRUCTS | SL_SPLIT_TIMESTAMPS,
};
