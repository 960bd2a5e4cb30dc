/* A query's cursors and tokens, as checkpoints keep them. No I/O. Thread: any.
 *
 *     incremental   "=" sort key of the column,                NUL, its value
 *     full          the pass in 12 digits, ":" sort key of each key column,
 *                   NUL, the first one's value
 *
 * Before its first row, a cursor is just "=", or the pass. The value is what the next query resumes
 * from. */
#pragma once

#include "spanner/client/value.h"
#include "spanner/query/result_schema.h"
#include "spanner/query/sql.h"

enum { SL_CURSOR_MAX_BYTES = 64 << 10 };

/* Adds the cursor before the first row. */
void sl_cursor_add_start(sl_buffer *out, const sl_query_config *config, int64_t pass);
/* Extends a starting cursor into a row's, given the row's values for all the schema's columns. */
SL_MUST_USE sl_status sl_cursor_add_row(sl_buffer *out, const sl_result_schema *schema,
                                        const sl_value *values, sl_dialect dialect,
                                        sl_buffer *scratch, sl_error *err);

/* The pass number in a full read's cursor. */
int64_t sl_cursor_pass(sl_bytes cursor);
/* Whether the cursor is past a first row. */
bool sl_cursor_has_row(sl_bytes cursor);
/* The part that orders cursors, without the first character. */
sl_bytes sl_cursor_sort_key(sl_bytes cursor);
/* The cursor's column value; NULL if it has none, or that is SQL's NULL. Owns: the caller. */
char *sl_cursor_value(sl_bytes cursor);

/* The token of a shard. Owns: the caller. */
char *sl_shard_token(sl_shard shard);
/* Cuts up `token`, which the result points into. */
sl_shard sl_shard_parse(char *token);
