/* A Parquet schema: a tree of fields, whose leaves are the columns. Thread: one builds it, then any
 * may read it. */
#pragma once

#include "base/map.h"

typedef enum sl_parquet_type {
    SL_PARQUET_BOOLEAN,
    SL_PARQUET_INT32,
    SL_PARQUET_INT64,
    SL_PARQUET_FLOAT,
    SL_PARQUET_DOUBLE,
    SL_PARQUET_BYTES,
    SL_PARQUET_STRING,
    SL_PARQUET_DATE,
    SL_PARQUET_TIMESTAMP,   /* Microseconds, in UTC. */
    SL_PARQUET_DECIMAL,     /* Big-endian two's complement. */
    SL_PARQUET_PLACEHOLDER, /* A boolean that is always NULL, since a group needs a field. */
    SL_PARQUET_GROUP,       /* This and those below are not leaves. */
    SL_PARQUET_LIST,        /* Holds a repeated group of one field. */
    SL_PARQUET_MAP,         /* Holds a repeated group of a key and a value. */
} sl_parquet_type;

enum { SL_PARQUET_DECIMAL_BYTES = 16, SL_PARQUET_DECIMAL_DIGITS = 38 };

/* The values are those in the footer. */
typedef enum sl_parquet_presence {
    SL_PARQUET_REQUIRED,
    SL_PARQUET_OPTIONAL,
    SL_PARQUET_REPEATED,
} sl_parquet_presence;

typedef struct sl_parquet_field sl_parquet_field;
struct sl_parquet_field {
    sl_bytes name;
    sl_parquet_type type;
    sl_parquet_presence presence;
    int32_t precision, scale; /* Of a decimal. */

    /* sl_parquet_schema_add sets the rest. */
    sl_parquet_field *parent;
    SL_VECTOR(sl_parquet_field *) children;
    size_t first_column, column_count; /* The leaves at or below it. */
    /* Of the fields from the root to this one, how many are repeated and how many not required. */
    uint8_t repetition, definition;
    uint8_t depth;
    uint8_t value_bytes; /* Of a leaf. 0 if each value starts with its size. */
    uint64_t path_hash;
    int32_t id;
};

/* A zeroed schema is empty. */
typedef struct sl_parquet_schema {
    SL_VECTOR(sl_parquet_field *) fields; /* Depth first, from the root. */
    SL_VECTOR(sl_parquet_field *) columns;
    sl_map by_id;
} sl_parquet_schema;

/* Adds a copy of `field`, and gives it. Fields come depth first, at most 255 deep, and the first
 * has no parent.
 *
 * The id is a hash of the names and types on the field's path, so it is the same in every schema
 * that has the field. If an earlier field has that id, it is the next free one.
 * Owns: the schema keeps a copy of the name. */
sl_parquet_field *sl_parquet_schema_add(sl_parquet_schema *schema, sl_parquet_field *parent,
                                        sl_parquet_field field);
void sl_parquet_schema_free(sl_parquet_schema *schema);

/* Adds the items of the footer's list of fields. The reader knows a file by these bytes, so they
 * must never change for a given schema. */
void sl_parquet_schema_encode(const sl_parquet_schema *schema, sl_buffer *out);
/* The footer's number for how a leaf's values are stored. */
int32_t sl_parquet_physical_type(const sl_parquet_field *leaf);
/* Adds the names below the root with dots between them, made safe to show. */
void sl_parquet_add_path(sl_buffer *out, const sl_parquet_field *field);
