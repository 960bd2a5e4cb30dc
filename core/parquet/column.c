#include "parquet/column.h"

sl_parquet_rows sl_parquet_rows_new(const sl_parquet_schema *schema) {
    sl_parquet_rows rows = {.columns = sl_alloc(schema->columns.count * sizeof *rows.columns),
                            .column_count = schema->columns.count};
    for (size_t i = 0; i < rows.column_count; i++)
        rows.columns[i].field = schema->columns.items[i];
    return rows;
}

void sl_parquet_rows_free(sl_parquet_rows *rows) {
    for (size_t i = 0; i < rows->column_count; i++) {
        sl_buffer_free(&rows->columns[i].repetitions);
        sl_buffer_free(&rows->columns[i].definitions);
        sl_buffer_free(&rows->columns[i].values);
    }
    free(rows->columns);
}

void sl_parquet_rows_clear(sl_parquet_rows *rows) {
    for (size_t i = 0; i < rows->column_count; i++) {
        sl_parquet_column *column = &rows->columns[i];
        sl_buffer_reset(&column->repetitions, 2 * column->repetitions.size);
        sl_buffer_reset(&column->definitions, 2 * column->definitions.size);
        sl_buffer_reset(&column->values, 2 * column->values.size);
    }
    rows->count = rows->size = 0;
}

size_t sl_parquet_count_values(const sl_parquet_column *column, size_t first) {
    size_t count = 0;
    for (size_t i = first; i < column->definitions.size; i++)
        count += sl_parquet_definition_at(column, i) == column->field->definition;
    return count;
}
