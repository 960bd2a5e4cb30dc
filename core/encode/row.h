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
/* Writes those fields. */
void sl_row_write(sl_datum *datum, sl_table_plan *plan, const sl_json_cell *row);
