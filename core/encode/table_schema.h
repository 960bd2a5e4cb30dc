/* A table's columns as a typed sink sees them. They travel inside the Avro schema of its records,
 * so that a dead letter needs nothing else. A stored format:
 *
 *     "spanline.table":{"name":"Accounts","columns":[
 *         {"name":"Id","type":"INT64","array":false,"nullable":false,"key":1}, ...]}
 *
 * `key` is the column's place in the primary key, from 1, or 0. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "model/column.h"

/* Adds that member, with no comma. */
void sl_table_schema_describe(sl_buffer *out, const char *table, sl_columns columns);

/* *table is NULL if the schema has no such member. Owns: the caller frees it. */
SL_MUST_USE sl_status sl_table_schema_read(const json_t *schema, const sl_table_schema **table,
                                           sl_error *err);
/* Accepts NULL. */
void sl_table_schema_free(const sl_table_schema *table);
