/* A table's rows in Spanner's order, as bounds that compare bytewise.
 *
 * A bound is a key's sort key, a separator, and the key itself as model/key.h spells it. So the
 * engine can compare bounds without knowing types, and a source can read on from one. Checkpoints
 * store them, so the form never changes. Thread: any. */
#pragma once

#include "model/column.h"

#define SL_BOUND_FIRST SL_LITERAL("")    /* Before every row. */
#define SL_BOUND_LAST SL_LITERAL("\x7f") /* After every row. */

typedef struct sl_key_order {
    sl_columns columns; /* The primary key's, in its order. */
    bool nan_is_last;   /* As in PostgreSQL. */
} sl_key_order;

/* From all of a table's columns, or from another order's. Owns: the caller. */
sl_key_order sl_key_order_make(sl_columns table, bool nan_is_last);
void sl_key_order_free(sl_key_order *order);
/* Whether a table with these columns has that key. */
bool sl_key_order_fits(const sl_key_order *order, sl_columns table);

/* Adds the bound of a row. `scratch` is emptied and used. False if the key is not the table's. */
SL_MUST_USE bool sl_bound_add(sl_buffer *out, const sl_key_order *order, sl_bytes key,
                              sl_buffer *scratch);
/* Makes a row's bound the one just before that row. */
void sl_bound_move_before(sl_buffer *bound);
bool sl_bound_is_before_row(sl_bytes bound);
/* Empty for the first and the last bound. */
sl_bytes sl_bound_key(sl_bytes bound);

/* The rows after one bound, up to and including another. */
typedef struct sl_key_range {
    sl_buffer after, through;
} sl_key_range;

/* Owns: the caller. */
sl_key_range sl_key_range_make(sl_bytes after, sl_bytes through);
void sl_key_range_free(sl_key_range *range);

static inline bool sl_key_range_is_empty(const sl_key_range *range) {
    return sl_bytes_compare(sl_buffer_bytes(&range->after), sl_buffer_bytes(&range->through)) >= 0;
}
