/* The one catalogue query that describes a stream's tables, and what its rows mean.
 * No I/O. Thread: any. */
#pragma once

#include "model/table.h"

/* Its one parameter is the stream's name. Owns: the caller. */
char *sl_table_rows_sql(bool is_postgresql);

/* A table's name as change records spell it. Owns: the caller. */
char *sl_table_name(const char *schema, const char *table, const char *default_schema);

/* Adds the tables that the stream watches, with the columns that its records can have, as far as
 * the role may see them. `cells` are the result, row after row, with NULL as "" and a BOOL as YES
 * or NO. */
void sl_table_rows_read(const sl_string_list *cells, const char *default_schema,
                        sl_table_list *tables);

/* Adds a spanner_type of either dialect in the JSON form of a record's column_types. */
void sl_spanner_type_add_json(sl_buffer *out, const char *spanner_type);
