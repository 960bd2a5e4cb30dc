/* Typed rows: put together from a mod, described, and written. Thread: the table plan's. */
#pragma once

#include "encode/table_plan.h"

/* Fills a cell of `before` and of `after` for each of the table plan's columns. They point into the
 * mod. False if it has a value for a column that the table plan lacks. */
SL_MUST_USE bool sl_rows_read(sl_table_plan *plan, const sl_change_record *record,
                              const sl_mod *mod, sl_json_cell *before, sl_json_cell *after);

/* The row's ts_column in milliseconds; the commit time if there is none, or it has no value. */
int64_t sl_row_event_ms(const sl_change *change, const sl_json_cell *row);

/* Adds the columns' fields to a record's schema, each with a comma after it if `more_follow`. */
void sl_row_describe(sl_buffer *out, const sl_table_plan *plan, bool more_follow);
/* Writes those fields. `earlier` is as for sl_row_write_cells. */
void sl_row_write(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row,
                  const sl_json_cell *earlier);

/* Writes one column's field of a row. */
typedef void sl_cell_writer(sl_datum *datum, const sl_table_plan *plan, const sl_json_cell *row,
                            size_t place);

/* Writes each of the row's cells. `earlier` is NULL, or the row that was last written into this
 * datum, with the same `write`. Most of an UPDATE's cells are the very same text as in the row
 * before it. Their bytes are copied, which costs less than reading them again. */
SL_INLINE void sl_row_write_cells(sl_datum *datum, const sl_table_plan *plan,
                                  const sl_json_cell *row, const sl_json_cell *earlier,
                                  sl_cell_writer *write) {
    sl_buffer *out = datum->values.writer.out;
    size_t *starts = plan->cell_starts, count = plan->columns.count;
    for (size_t place = 0; place < count;) {
        size_t first = place;
        while (earlier != NULL && place < count && earlier[place].text.data == row[place].text.data)
            place++;
        if (place > first) {
            size_t size = starts[place] - starts[first];
            char *room = sl_buffer_reserve(out, size);
            memcpy(room, out->data + starts[first], size);
            out->size += size;
            continue;
        }
        starts[place] = out->size;
        write(datum, plan, row, place++);
    }
    starts[count] = out->size;
}
