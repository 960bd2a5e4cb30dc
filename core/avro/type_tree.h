/* An Avro schema, reduced to what reading its datums needs. Thread: one at a time. */
#pragma once

#include "base/error.h"
#include "base/map.h"

enum { SL_AVRO_MAX_DEPTH = 200 };

typedef enum sl_avro_kind {
    SL_AVRO_NULL,
    SL_AVRO_BOOLEAN,
    SL_AVRO_INT,
    SL_AVRO_LONG,
    SL_AVRO_FLOAT,
    SL_AVRO_DOUBLE,
    SL_AVRO_BYTES,
    SL_AVRO_STRING, /* The last primitive. */
    SL_AVRO_RECORD,
    SL_AVRO_ENUM,
    SL_AVRO_FIXED,
    SL_AVRO_ARRAY,
    SL_AVRO_MAP,
    SL_AVRO_UNION,
} sl_avro_kind;

/* The logical types that change what a value means. */
typedef enum sl_avro_meaning {
    SL_AVRO_PLAIN,
    SL_AVRO_DATE,
    SL_AVRO_TIMESTAMP,
    SL_AVRO_DECIMAL,
} sl_avro_meaning;

typedef struct sl_avro_type sl_avro_type;

/* A record's field, an enum's symbol, a union's branch, or the items of an array or a map. */
typedef struct sl_avro_member {
    sl_buffer label; /* The name of a field or a symbol, as a JSON string. */
    const sl_avro_type *type;
} sl_avro_member;

struct sl_avro_type {
    sl_avro_kind kind;
    sl_avro_meaning meaning;
    int scale;         /* The digits after the point, of a decimal or a timestamp. */
    int64_t precision; /* Of a decimal, as the schema states it. */
    size_t size;       /* Of a fixed. */
    char *full_name;
    SL_VECTOR(sl_avro_member) members;
};

/* Owns every type, since those with names may be shared and may refer to themselves. */
typedef struct sl_avro_type_tree {
    const sl_avro_type *root;
    SL_VECTOR(sl_avro_type *) types;
    sl_map by_full_name;
} sl_avro_type_tree;

/* Fills a zeroed tree. Owns: the caller frees it, also after a failure. */
SL_MUST_USE sl_status sl_avro_type_tree_parse(sl_bytes json, sl_avro_type_tree *tree,
                                              sl_error *err);
void sl_avro_type_tree_free(sl_avro_type_tree *tree);
