/* Reads the values of formats/typed.c as the cells of <spanline/sink.h>. Every bound is checked,
 * since a value may come from a dead letter. Thread: any. */
#pragma once

#include "base/bytes.h"

/* The third branch of a column's union, and the one symbol of its enum. */
#define SL_NOT_CAPTURED_DATUM SL_LITERAL("\4\0")

/* Reused from record to record. A zeroed one is empty. Owns: the user frees `items`. */
typedef SL_VECTOR(sl_cell) sl_cells;

/* *rows points into `room`, and its cells into `value`. Allocates only to grow `room`. False if the
 * value is not a change to that table. */
SL_MUST_USE bool sl_cells_read(const sl_table_schema *table, sl_bytes value, sl_cells *room,
                               sl_typed_rows *rows);

/* As sl_host.next_element. */
bool sl_cells_next_element(const sl_column_schema *column, sl_bytes *rest, sl_cell *element);
/* As sl_host.cell_text. The result is the cell's own bytes, or lies in `room`. */
sl_bytes sl_cell_text(const sl_column_schema *column, const sl_cell *cell, sl_buffer *room);
