/* The statements that are made of a user's query. It becomes a subquery, but for its hints and WITH
 * list, and all values go as parameters. No I/O. Thread: one user per sl_sql. */
#pragma once

#include "spanner/client/catalog.h"
#include "spanner/query/config.h"

/* Start with the first four members. */
typedef struct sl_sql {
    const sl_query_config *config;
    sl_dialect dialect;
    sl_parameter bookmark; /* Its text is NULL if there is none. */
    bool is_trial; /* It asks for no rows: for the result's type, or to see if it is taken. */

    sl_buffer text;
    sl_string_list names, texts; /* Of the statement's parameters. */
    sl_statement statement;      /* Once built. It points into the rest. */
} sl_sql;

void sl_sql_free(sl_sql *sql);

/* By its JSON type: a number, true or false; anything else is a STRING. */
sl_parameter sl_parameter_guess(const char *text);
/* Whether a column of this type can be compared with a bookmark. */
bool sl_type_takes_bookmark(const sl_column_type *type);
sl_parameter sl_bookmark_for(const sl_column_type *type, const char *text);

/* A range of the first key column. Either end may be NULL. The one with no low end has the NULLs.
 */
typedef struct sl_shard {
    const char *low, *high; /* Inclusive; exclusive. */
} sl_shard;

/* Each fails if the query has a parameter with no value. */

/* For the rows as they come. */
SL_MUST_USE sl_status sl_sql_unordered(sl_sql *sql, sl_error *err);
/* For MIN and MAX. */
SL_MUST_USE sl_status sl_sql_bounds(sl_sql *sql, const sl_column *column, sl_error *err);
/* For the rows in this order, from the bookmark on in its first column. */
SL_MUST_USE sl_status sl_sql_rows(sl_sql *sql, const sl_column *const *order, size_t count,
                                  sl_shard shard, sl_error *err);
/* For the number of those rows, `column` being the first of their order. */
SL_MUST_USE sl_status sl_sql_count(sl_sql *sql, const sl_column *column, sl_shard shard,
                                   sl_error *err);
