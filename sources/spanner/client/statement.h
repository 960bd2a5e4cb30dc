/* A query or a read, as its caller describes it. Owns: nothing. */
#pragma once

#include "base/text/timestamp.h"
#include "model/source.h"

typedef enum sl_parameter_type {
    SL_PARAMETER_STRING,
    SL_PARAMETER_INT64,
    SL_PARAMETER_TIMESTAMP,
    SL_PARAMETER_FLOAT64,
    SL_PARAMETER_BOOL,
    SL_PARAMETER_NUMERIC,
    SL_PARAMETER_PG_NUMERIC,
} sl_parameter_type;

typedef struct sl_parameter {
    sl_parameter_type type;
    const char *text; /* NULL for NULL. */
    const char *name; /* By default p1, p2 and so on, which PostgreSQL spells $1, $2. */
} sl_parameter;

enum { SL_STATEMENT_MAX_PARAMETERS = 32 };

/* Rows of a table by their keys. */
typedef struct sl_key_read {
    const char *table;
    sl_strings columns;
    sl_bytes key_set; /* From client/key_set.h. */
    int64_t limit;    /* 0 for none. */
} sl_key_read;

/* A single-use, read-only query. */
enum { SL_SPANNER_CALL_TIMEOUT_MS = 30000 };

typedef struct sl_statement {
    const char *sql;
    sl_parameter parameters[SL_STATEMENT_MAX_PARAMETERS];
    size_t parameter_count;
    const sl_key_read *key_read; /* In place of the SQL. */
    sl_time read_time;           /* 0 for none. */
    int64_t staleness_ms;        /* With neither this nor read_time, the read is strong. */
    const int32_t *priority;     /* In place of the config's, if not NULL. */
    int64_t timeout_ms;          /* For sl_spanner_query. 0 for SL_SPANNER_CALL_TIMEOUT_MS. */
} sl_statement;
