/* A query's result as a table: its columns, which are the key, and which give the order.
 * No I/O. Thread: constant once made. */
#pragma once

#include "model/key.h"
#include "spanner/query/config.h"

typedef struct sl_shape {
    sl_columns columns;
    const sl_column *order[SL_KEY_MAX_COLUMNS]; /* The replication column, or else the key. */
    size_t order_count;
} sl_shape;

/* From a ResultSetMetadata. Errors start with the setting that is wrong. The caller frees the
 * shape, on failure too. */
SL_MUST_USE sl_status sl_shape_read(sl_shape *shape, const sl_query_config *config,
                                    sl_bytes metadata, sl_error *err);
void sl_shape_free(sl_shape *shape);
