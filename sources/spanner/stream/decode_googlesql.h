/* Decodes GoogleSQL's ChangeRecord column: nested arrays of structs. Thread: the decoder's. */
#pragma once

#include "spanner/client/value.h"
#include "spanner/stream/decoder.h"

/* The place of each field in its struct, or -1 for an optional one that is absent. Servers differ
 * in the order of fields, so each query's metadata is asked. */
typedef struct sl_googlesql_fields {
    int8_t kinds[3], data[SL_DATA_FIELD_COUNT], column[4], mod[3];
    int8_t heartbeat[1], children[2], child[2];
} sl_googlesql_fields;

SL_MUST_USE sl_status sl_googlesql_fields_read(sl_bytes row_type, sl_googlesql_fields *places,
                                               sl_error *err);

SL_MUST_USE sl_status sl_googlesql_decode(sl_decoder *decoder, const sl_googlesql_fields *places,
                                          sl_value change_record, sl_error *err);
