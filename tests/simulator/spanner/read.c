#include "spanner/read.h"

#include "spanner/key_set.h"

#include <stdlib.h>

typedef struct table_read {
    sim_row_source source; /* The id of each column is its position in the table. */
    const sim_schema *schema;
    int64_t read_us;
    sim_row *rows;
    size_t row_count, rows_taken;
} table_read;

/* PostgreSQL's names are exact. */
static bool is_spelt_right(const sim_schema *schema, sim_slice given, const char *name) {
    return !is_postgresql(schema->options) || slice_equals(given, name);
}

static bool add_column(table_read *read, const sim_table *table, const sim_layout *layout,
                       sim_slice name, sim_status *status) {
    int position = table_find_column(table, name);
    if (position < 0 || (layout->columns >> position & 1) == 0 ||
        !is_spelt_right(read->schema, name, table->columns[position].name))
        return status_fail(status, CODE_NOT_FOUND, "Column not found in table %s: %.*s",
                           table->name, SLICE_ARGS(name));
    if ((table->granted >> position & 1) == 0)
        return request_deny(status, table);
    const sim_column *column = &table->columns[position];
    if (is_write_only(read->schema->options, column->name))
        return status_fail(status, CODE_FAILED_PRECONDITION,
                           "Column %s is being backfilled, and cannot be read.", column->name);
    const sim_column_type *type = layout_type(read->schema, table, layout, (size_t)position);
    if (type->code == TYPE_TOKENLIST)
        return status_fail(status, CODE_INVALID_ARGUMENT, "TOKENLIST column %s cannot be read.",
                           column->name);
    sim_row_source *source = &read->source;
    source->columns = array_make_room(source->columns, source->column_count, sizeof(sim_shape));
    source->columns[source->column_count++] = (sim_shape){.name = column->name,
                                                          .type = type->code,
                                                          .id = position,
                                                          .is_array = column->definition->is_array,
                                                          .is_annotated = type->is_annotated,
                                                          .proto_name = type->proto_name};
    return true;
}

static bool choose_columns(table_read *read, const sim_table *table, const sim_layout *layout,
                           sim_slice message, sim_status *status) {
    for (sim_field field; pb_next(&message, &field);) {
        if (field.number == READ_COLUMNS && !add_column(read, table, layout, field.bytes, status))
            return false;
    }
    return read->source.column_count > 0 ||
           status_fail(status, CODE_INVALID_ARGUMENT, "A read must name at least one column.");
}

static bool choose_rows(table_read *read, sim_store *store, uint8_t table, sim_slice message,
                        sim_status *status) {
    int64_t limit = (int64_t)pb_find(message, READ_LIMIT).integer;
    sim_slice key_set = pb_find(message, READ_KEY_SET).bytes;
    if (limit < 0 || key_set.data == NULL)
        return status_fail(status, CODE_INVALID_ARGUMENT,
                           "A read needs a key set, and a limit that is not negative.");
    sim_key_set keys = {0};
    bool is_valid = key_set_read(&keys, &read->schema->tables[table], key_set, status);
    const sim_selection selection = {.table = table,
                                     .at_us = read->read_us,
                                     .ranges = keys.ranges,
                                     .range_count = keys.count,
                                     .limit = limit > 0 ? (size_t)limit : SIZE_MAX};
    if (is_valid)
        read->rows = store_select(store, &selection, &read->row_count);
    key_set_free(&keys);
    return is_valid;
}

static bool prepare(table_read *read, sim_store *store, sim_slice message, sim_status *status) {
    const sim_schema *schema = read->schema;
    uint32_t epoch = epoch_at(schema, read->read_us);
    sim_slice name = pb_find(message, READ_TABLE).bytes;
    sim_slice index = pb_find(message, READ_INDEX).bytes;
    int table = schema_find_table(schema, name);
    if (table < 0 || !layout_of(schema, epoch, (size_t)table)->exists ||
        !is_spelt_right(schema, name, table_name_in(schema, epoch, (size_t)table)))
        return status_fail(status, CODE_NOT_FOUND, "Table not found: %.*s", SLICE_ARGS(name));
    if (index.size > 0)
        return status_fail(status, CODE_NOT_FOUND, "Index not found on table %.*s: %.*s",
                           SLICE_ARGS(name), SLICE_ARGS(index));
    read->source.tables = 1U << table;
    return choose_columns(read, &schema->tables[table], layout_of(schema, epoch, (size_t)table),
                          message, status) &&
           choose_rows(read, store, (uint8_t)table, message, status);
}

static bool advance(sim_row_source *source, sim_status *status) {
    (void)status;
    table_read *read = (table_read *)source;
    return read->rows_taken++ < read->row_count;
}

static void write_row(sim_row_source *source, sim_buffer *out, uint32_t number) {
    const table_read *read = (const table_read *)source;
    for (size_t i = 0; i < source->column_count; i++)
        row_write_value(out, number, read->schema, &read->rows[read->rows_taken - 1],
                        (size_t)source->columns[i].id);
}

static void destroy(sim_row_source *source) {
    table_read *read = (table_read *)source;
    free(source->columns);
    free(read->rows);
    free(read);
}

sim_row_source *read_open(sim_store *store, const sim_schema *schema, const sim_request *request,
                          int64_t read_us, sim_status *status) {
    table_read *read = allocate(1, sizeof *read);
    *read = (table_read){.source = {.advance = advance, .write = write_row, .destroy = destroy},
                         .schema = schema,
                         .read_us = read_us};
    if (prepare(read, store, request->message, status))
        return &read->source;
    destroy(&read->source);
    return NULL;
}
