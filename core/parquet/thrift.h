/* Thrift's compact protocol, as far as Parquet uses it. Thread: any. */
#pragma once

#include "base/bytes.h"

typedef enum sl_thrift_type {
    SL_THRIFT_TRUE = 1,
    SL_THRIFT_FALSE,
    SL_THRIFT_I8,
    SL_THRIFT_I16,
    SL_THRIFT_I32,
    SL_THRIFT_I64,
    SL_THRIFT_DOUBLE,
    SL_THRIFT_BINARY,
    SL_THRIFT_LIST,
    SL_THRIFT_STRUCT = 12,
} sl_thrift_type;

enum { SL_THRIFT_MAX_ID = 15 };

/* Writing --------------------------------------------------------------------------------------*/

/* A struct that is being written. Start one that is not a field with {.out = ...}. Its fields come
 * in the order of their ids. */
typedef struct sl_thrift_writer {
    sl_buffer *out;
    int last_id;
} sl_thrift_writer;

void sl_thrift_bool(sl_thrift_writer *writer, int id, bool value);
/* An enum too. */
void sl_thrift_i32(sl_thrift_writer *writer, int id, int32_t value);
void sl_thrift_i64(sl_thrift_writer *writer, int id, uint64_t value);
void sl_thrift_binary(sl_thrift_writer *writer, int id, sl_bytes value);
/* Starts a field that is a struct, which must be ended before the next field. */
sl_thrift_writer sl_thrift_begin(sl_thrift_writer *writer, int id);
void sl_thrift_end(sl_thrift_writer *writer);
void sl_thrift_empty_struct(sl_thrift_writer *writer, int id);

/* The caller then adds the items. */
void sl_thrift_list(sl_thrift_writer *writer, int id, sl_thrift_type item_type, size_t count);
void sl_thrift_add_integer(sl_buffer *out, int64_t value);
void sl_thrift_add_binary(sl_buffer *out, sl_bytes value);

/* Reading --------------------------------------------------------------------------------------*/

/* A field that is absent is zeroed. */
typedef struct sl_thrift_field {
    int64_t number; /* An integer, or the count of a list. */
    sl_bytes bytes; /* A binary, an encoded struct, or the encoded items of a list. */
} sl_thrift_field;

typedef struct sl_thrift_struct {
    sl_thrift_field fields[SL_THRIFT_MAX_ID + 1]; /* By id. Those with higher ids are skipped. */
} sl_thrift_struct;

/* Takes a struct from the front of *in. False if it is cut off or malformed.
 * Owns: the fields borrow from *in. */
SL_MUST_USE bool sl_thrift_take(sl_bytes *in, sl_thrift_struct *taken);
