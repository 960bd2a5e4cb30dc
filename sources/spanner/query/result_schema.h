/* A query's result as a table: its columns, which are the key, and which give the order.
 * No I/O. Thread: constant once made. */
#pragma once

#include "model/key.h"
#include "spanner/query/config.h"

typedef struct sl_result_schema {
    sl_columns columns;
    const sl_column *order[SL_KEY_MAX_COLUMNS]; /* The replication column, or else the key. */
    size_t order_count;
} sl_result_schema;

/* From a ResultSetMetadata. Errors start with the setting that is wrong. The caller frees the
 * schema, on failure too. */
SL_MUST_USE sl_status sl_result_schema_read(sl_result_schema *schema, const sl_query_config *config,
                                            sl_bytes metadata, sl_error *err);
void sl_result_schema_free(sl_result_schema *schema);
