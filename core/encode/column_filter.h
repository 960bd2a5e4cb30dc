/* What update_columns, include_columns, exclude_columns and mask_columns do to a table's changes. A
 * screen rewrites each change before any format sees it, so that no format, key or dead letter can
 * leak a value.
 * Thread: one user at a time. */
#pragma once

#include "encode/column_walker.h"
#include "encode/format_config.h"

typedef struct sl_screen sl_screen;

/* *screen is NULL if the style leaves these columns alone. Fails if it would merge rows, by hiding
 * a key column in any way but a hash. Borrows the style. Owns: the caller frees the screen. */
SL_MUST_USE sl_status sl_screen_make(const sl_style *style, const char *table, sl_columns columns,
                                     sl_screen **screen, sl_error *err);
/* Accepts NULL. */
void sl_screen_free(sl_screen *screen);

/* Whether include_columns admits nothing of the table, not even its key. Accepts NULL. */
bool sl_screen_withholds_table(const sl_screen *screen);

/* Some of the screen's columns as they come out: fewer, and some now STRING.
 * Owns: the caller frees them. */
sl_columns sl_screen_columns(const sl_screen *screen, sl_columns columns);

/* False for an UPDATE that wrote none of update_columns. */
bool sl_screen_passes(sl_screen *screen, const sl_change_record *record, const sl_mod *mod);
/* Adds the screened form of a JSON object of columns. Allocates only to grow buffers. False if it
 * has a member that is not one of the screen's columns. */
SL_MUST_USE bool sl_screen_add_object(sl_screen *screen, sl_buffer *out, sl_bytes object);
