/* BigQuery's columns, which this sink calls fields to tell them from Spanner's; and which of them
 * can hold which of Spanner's. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "config.h"

typedef enum field_kind {
    FIELD_OTHER, /* The sink writes to none of these. */
    FIELD_BOOL,
    FIELD_INT64,
    FIELD_FLOAT64,
    FIELD_NUMERIC,
    FIELD_BIGNUMERIC,
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_JSON,
    FIELD_DATE,
    FIELD_TIMESTAMP,
    FIELD_RECORD,
} field_kind;

typedef struct field_type {
    field_kind kind;
    bool is_repeated;
} field_type;

/* The type of a field that the sink makes for this column. */
field_type field_type_for(const bigquery_config *config, const sl_column_schema *column);
/* Whether the field can keep the column's values, under any settings. */
bool field_type_holds(field_type type, const sl_column_schema *column);
/* As SQL spells it. Owns: the caller. */
char *field_type_in_sql(field_type type);

/* The rest is for the fields of a table resource, as BigQuery's REST API has them. */

/* One with a precision or a scale is FIELD_OTHER, since BigQuery would round its values. */
field_type field_type_of(const json_t *field);
/* Any field's type, as SQL spells it. Owns: the caller. */
char *field_describe(const json_t *field);
/* Whether it has a precision or a scale. */
bool field_rounds(const json_t *field);
/* BigQuery ignores the case of a name. NULL if it is absent. Owns: the list. */
json_t *fields_find(const json_t *fields, const char *name);
/* Adds one that is NULLABLE, or REPEATED. Owns: the list. */
json_t *fields_add(json_t *fields, const char *name, field_type type);
