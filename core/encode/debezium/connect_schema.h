/* Kafka Connect's schemas, and the two ways that its converters spell them. Thread: any. */
#pragma once

#include "base/bytes.h"

typedef enum sl_connect_type {
    SL_CONNECT_BOOLEAN,
    SL_CONNECT_INT32,
    SL_CONNECT_INT64,
    SL_CONNECT_FLOAT,
    SL_CONNECT_DOUBLE,
    SL_CONNECT_STRING,
    SL_CONNECT_BYTES,
    SL_CONNECT_ARRAY,
    SL_CONNECT_STRUCT,
} sl_connect_type;

/* Owns: nothing. Text is valid UTF-8, or NULL where there is none. */
typedef struct sl_connect_schema {
    const char *field; /* Its name within a struct. */
    sl_connect_type type;
    bool is_optional;
    const char *name; /* A struct must have one, with a dot in it. */
    int version;      /* 0 for none. */
    /* Only for a string: the parameter that lists its values, and its default. */
    const char *allowed, *fallback;
    /* A struct's fields, or the one schema of an array's items. */
    const struct sl_connect_schema *members;
    size_t member_count;
} sl_connect_schema;

/* As JsonConverter writes it beside a payload. */
void sl_connect_add_json(sl_buffer *out, const sl_connect_schema *schema);
/* As Confluent's AvroConverter registers it, with schema.name.adjustment.mode=avro. A field whose
 * name Avro forbids, which that converter would refuse, is renamed as in encode/names.h. */
void sl_connect_add_avro(sl_buffer *out, const sl_connect_schema *schema);
