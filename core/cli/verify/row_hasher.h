/* Reduces one table's changes to a key and a hash for each column. Equal values get equal hashes,
 * however Spanner spelled them. It sees only what the sink's filters and masks have let through.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "cli/verify/comparison.h"
#include "cli/verify/record_reader.h"

typedef struct sl_row_hasher sl_row_hasher;

/* For a table as the plan has it, of which it borrows nothing. Owns: the caller frees *hasher, on
 * failure too. */
SL_MUST_USE sl_status sl_row_hasher_new(const sl_table_plan *plan, sl_row_hasher **hasher,
                                        sl_error *err);
/* Accepts NULL. */
void sl_row_hasher_free(sl_row_hasher *self);

/* Those that the sink gets, in the order of the cells. */
sl_columns sl_row_hasher_columns(const sl_row_hasher *self);

/* Fills the row's key and cells, which are valid until the next call. Its kind must be set, and the
 * source's rows must come first. A column that the table no longer has is ignored. */
SL_MUST_USE sl_status sl_row_hasher_hash(sl_row_hasher *self, const sl_found_change *change,
                                         sl_hashed_row *row, sl_error *err);
