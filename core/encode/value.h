/* Typed values: the Avro type of each Spanner type, and the way from Spanner's JSON spelling to it.
 * Thread: one user per sl_value_writer. */
#pragma once

#include "base/json/scanner.h"
#include "encode/datum_writer.h"
#include "model/column.h"

/* A set of the types that are written in another way than as Avro's own logical types. */
typedef unsigned sl_text_types;
enum {
    SL_TEXT_TIMESTAMPS = 1u << 0,
    SL_TEXT_DATES = 1u << 1,
    SL_TEXT_NUMERICS = 1u << 2,
    /* These are for Avro's binary encoding alone. */
    SL_TEXT_STRUCTS = 1u << 3,     /* As a string of JSON. */
    SL_SPLIT_TIMESTAMPS = 1u << 4, /* As a record of seconds and nanoseconds. */
};

/* Adds ["null", T]. `space` is the namespace for a STRUCT's record, which no other column has. */
void sl_value_describe(sl_buffer *out, const sl_column_type *type, sl_text_types as_text,
                       const char *space);

typedef struct sl_value_writer {
    sl_writer writer;
    sl_text_types as_text;
    bool met_nanos; /* Set when a typed TIMESTAMP had more than microseconds. */
    sl_buffer scratch;
} sl_value_writer;

/* Writes ["null", T]. False, with part of it written, if the value is not of the type. */
SL_MUST_USE bool sl_value_write(sl_value_writer *values, const sl_column_type *type,
                                const sl_json_value *value);
/* Writes T alone, for a value that is not null. */
SL_MUST_USE bool sl_value_write_present(sl_value_writer *values, const sl_column_type *type,
                                        const sl_json_value *value);
