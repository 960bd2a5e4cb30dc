/* The format of a sink whose plugin asks for typed rows. No user chooses it, and no plugin parses
 * it: encode/cells.h does. It is Avro, so that queues, spills and dead letters hold it like any
 * other. Since dead letters keep it, it is a stored format:
 *
 *     record Change { boolean snapshot; union { null, Row } before; union { null, Row } after; }
 *
 * A Row has a field for each column: union { null, T, enum { NOT_CAPTURED } }. */
#include "encode/cells.h"
#include "encode/formats/registry.h"
#include "encode/table_plan.h"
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

/* Scratch space: where each cell of the row before starts in the output, and where the last ends.
 */
struct sl_format_plan {
    size_t *starts;
};

static sl_status make_plan(sl_table_plan *plan, sl_columns watched, sl_error *err) {
    (void)watched, (void)err;
    plan->format_plan = sl_alloc(sizeof *plan->format_plan);
    plan->format_plan->starts = sl_alloc((plan->columns.count + 1) * sizeof(size_t));
    return SL_OK;
}

static void free_plan(sl_table_plan *plan) {
    free(plan->format_plan->starts);
    free(plan->format_plan);
}

SL_INLINE void write_cell(sl_datum *datum, const sl_column *column, const sl_json_cell *cell,
                          bool only_key) {
    bool is_captured = sl_json_cell_is_captured(cell);
    if (!column->is_key && (only_key || !is_captured))
        sl_buffer_add(datum->values.writer.out, SL_NOT_CAPTURED_DATUM);
    else if (SL_UNLIKELY(!is_captured))
        datum->refusal = "its key lacks a column of the table's primary key";
    else if (SL_UNLIKELY(!sl_value_write(&datum->values, &column->type, cell)))
        datum->mismatch = column;
}

static void write_before(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row) {
    bool only_key = plan->setup->format_config->omits_old_values;
    size_t *starts = plan->format_plan->starts;
    for (size_t i = 0; i < plan->columns.count; i++) {
        starts[i] = datum->values.writer.out->size;
        write_cell(datum, &plan->columns.items[i], &row[i], only_key);
    }
    starts[plan->columns.count] = datum->values.writer.out->size;
}

/* Most of an UPDATE's cells are the very same text as in the row before. Their bytes are copied,
 * which costs less than reading them again. `before` may be NULL. */
static void write_after(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *before,
                        const sl_json_cell *after) {
    sl_buffer *out = datum->values.writer.out;
    const size_t *starts = plan->format_plan->starts;
    for (size_t i = 0, count = plan->columns.count; i < count;) {
        size_t first = i;
        while (before != NULL && i < count && before[i].text.data == after[i].text.data)
            i++;
        if (i == first) {
            write_cell(datum, &plan->columns.items[i], &after[i], false);
            i++;
            continue;
        }
        size_t size = starts[i] - starts[first];
        char *room = sl_buffer_reserve(out, size);
        memcpy(room, out->data + starts[first], size);
        out->size += size;
    }
}

static void write_change(sl_datum *datum, const sl_change *change) {
    const sl_table_plan *plan = change->table_plan;
    sl_writer *writer = &datum->values.writer;
    const sl_json_cell *before =
        plan->setup->format_config->omits_old_values && change->after != NULL ? NULL
                                                                              : change->before;
    sl_write_boolean(writer, change->record->is_snapshot);
    if (sl_write_optional(writer, before != NULL))
        write_before(datum, plan, before);
    if (sl_write_optional(writer, change->after != NULL))
        write_after(datum, plan, before, change->after);
}

const sl_format_ops sl_typed_format = {
    .name = "typed",
    .describe = describe,
    .write = write_change,
    .make_plan = make_plan,
    .free_plan = free_plan,
    .shared_options = SL_TAKES_ROWS,
    .needs = SL_NEED_COLUMNS, /* For the key's order, and for NOT NULL. */
    .setup_flags = SL_SETUP_TYPED_ROWS,
    .partial_rows_advice = "rows = \"captured\", if the sink can take parts of rows",
    .as_text = SL_TEXT_NUMERICS | SL_TEXT_STRUCTS | SL_SPLIT_TIMESTAMPS,
};
