/* What update_columns, include_columns, exclude_columns and mask_columns do to a table's changes. A
 * column filter rewrites each change before any format sees it, so that no format, key or dead
 * letter can leak a value. Thread: one user at a time. */
#pragma once

#include "encode/column_walker.h"
#include "encode/format_config.h"

typedef struct sl_column_filter sl_column_filter;

/* *filter is NULL if the settings leave this table alone. Fails if it would merge rows, by
 * hiding a key column in any way but a hash. Borrows the config. Owns: the caller frees the filter.
 */
SL_MUST_USE sl_status sl_column_filter_make(const sl_format_config *config, const char *table,
                                            sl_columns columns, sl_column_filter **filter,
                                            sl_error *err);
/* Accepts NULL. */
void sl_column_filter_free(sl_column_filter *filter);

/* Whether include_columns admits nothing of the table, not even its key. Accepts NULL. */
bool sl_column_filter_withholds_table(const sl_column_filter *filter);

/* The columns that remain after filtering. A masked one may have become a STRING. Accepts NULL.
 * Owns: the caller frees them. */
sl_columns sl_column_filter_columns(const sl_column_filter *filter, sl_columns columns);

/* False for an UPDATE that wrote none of update_columns. */
bool sl_column_filter_passes(sl_column_filter *filter, const sl_change_record *record,
                             const sl_mod *mod);
/* Adds the filtered form of a JSON object of columns. Allocates only to grow buffers. False if it
 * has a member that is not one of the table's columns, which it leaves out. */
SL_MUST_USE bool sl_column_filter_add_object(sl_column_filter *filter, sl_buffer *out,
                                             sl_bytes object);
