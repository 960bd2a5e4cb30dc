/* Makes a result's rows into inserts, spelled as a change stream would spell them. Allocates only
 * to grow its buffers. No I/O. Thread: one user at a time. */
#pragma once

#include "base/error.h"
#include "model/change.h"
#include "spanner/client/value.h"

typedef struct sl_row_member {
    size_t place;
    sl_buffer prefix; /* Its name and a colon. */
} sl_row_member;

typedef struct sl_table_row {
    /* The last row that was read. The user sets commit_time, row_order and is_snapshot. */
    sl_change_record record;
    sl_value *values; /* For each column. They point into the row. */

    sl_mod mod;
    sl_row_member *members; /* The keys by name, then the rest by name. */
    size_t key_count;
    sl_buffer text, number;
} sl_table_row;

/* For rows with these columns, which it copies. `table` must outlive it. Owns: the caller. */
sl_table_row *sl_table_row_new(const char *table, sl_columns columns);
/* Accepts NULL in *pointer, and sets it to NULL. */
void sl_table_row_free(sl_table_row **pointer);

SL_MUST_USE sl_status sl_table_row_read(sl_table_row *row, sl_wire values, sl_error *err);
