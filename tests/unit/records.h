/* Change stream rows in either dialect, made from one description: the JSON that PostgreSQL sends.
 * What the decoders then hand over is written down as lines of text. */
#pragma once

#include "messages.h"
#include "spanner/stream/decode_googlesql.h"

/* PROTO is for mutable key ranges, in either dialect. pack_row does not make its rows. */
typedef enum dialect { GOOGLESQL, POSTGRESQL, DIALECT_COUNT, PROTO } dialect;

/* The order of fields: the emulator's, that of 2022 without the last two, or a random one with
 * fields added. */
typedef enum field_order { USUAL_ORDER, LEGACY_ORDER, RANDOM_ORDER } field_order;

typedef struct test_decoder {
    dialect dialect;
    field_order order;
    json_t *shape; /* GoogleSQL's row type, in short. */
    sl_googlesql_fields places;
    sl_decoder decoder;
    sl_buffer seen;
    sl_error err;
} test_decoder;

test_decoder *test_decoder_new(dialect chosen, field_order order);
void test_decoder_free(test_decoder **self);
#define AUTO_DECODER SL_AUTO(test_decoder_free) test_decoder

/* Finds the fields' places again, after a change to the shape. */
sl_status test_decoder_find_places(test_decoder *self);

/* The bytes of a google.protobuf.Value. They live until messages_release. */
sl_bytes pack_value(const json_t *value);
sl_bytes pack_in_base64(sl_bytes message);
sl_bytes pack_row(const test_decoder *self, const json_t *row);

/* Each empties `seen` first. */
sl_status decode_value(test_decoder *self, sl_value column);
sl_status decode_packed(test_decoder *self, sl_bytes value);
sl_status decode_row(test_decoder *self, const json_t *row);
