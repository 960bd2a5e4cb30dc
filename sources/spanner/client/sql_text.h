/* Just enough of SQL's grammar to find a query's parameters, its body and its end. No I/O. Thread:
 * any. */
#pragma once

#include "base/bytes.h"

#define SL_BOOKMARK SL_LITERAL("bookmark")

typedef enum sl_sql_kind {
    SL_SQL_BLANK,     /* White space or a comment. */
    SL_SQL_WORD,      /* Or a number. */
    SL_SQL_QUOTED,    /* A string or a name. */
    SL_SQL_PARAMETER, /* @name, or in PostgreSQL $1 too. */
    SL_SQL_SYMBOL,
} sl_sql_kind;

typedef struct sl_sql_token {
    sl_sql_kind kind;
    sl_bytes text;
} sl_sql_token;

/* Takes a token from the front of *rest, which ends with NUL. False at the end. */
bool sl_sql_next(const char **rest, bool is_postgresql, sl_sql_token *token);

/* Where the query proper starts, after the statement hints and the WITH list, neither of which can
 * stand in a subquery. `query` itself if it has none. */
const char *sl_sql_body(const char *query, bool is_postgresql);

/* In the dialect's quotes. */
void sl_sql_add_name(sl_buffer *out, sl_bytes name, bool is_postgresql);

/* Whether it is one token without quotes. */
bool sl_sql_is_word(const char *text);

/* Without regard to case. */
bool sl_sql_same_name(sl_bytes a, sl_bytes b);

typedef enum sl_bookmark_use {
    SL_BOOKMARK_UNUSED,
    SL_BOOKMARK_USED,
    SL_BOOKMARK_STRICT, /* As in c > @bookmark or CAST(@bookmark AS DATE) < c. */
} sl_bookmark_use;

sl_bookmark_use sl_sql_bookmark_use(const char *query, bool is_postgresql);

/* Whether a LIMIT or FETCH cuts the query's result or a table that it selects from. One within an
 * expression, as in EXISTS (... LIMIT 1), does not. */
bool sl_sql_limits_rows(const char *query, bool is_postgresql);

/* Whether the name stands in the query, quoted or not, and not just as a part of another. */
bool sl_sql_mentions(const char *query, sl_bytes name, bool is_postgresql);
