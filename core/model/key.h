/* A change's key: its primary key as compact JSON, members sorted by name, each value in one
 * spelling. Consumers partition and join on these bytes, so the spellings never change; they are
 * listed in docs/reference/formats.md. Thread: any. */
#pragma once

#include "base/error.h"
#include "base/json/scanner.h"
#include "model/column.h"

enum { SL_KEY_MAX_COLUMNS = 64 }; /* Spanner allows 16. */

/* Adds the key that `object`, a JSON object of the key columns, stands for. `scratch` is emptied
 * and used. Allocates only to grow the two buffers. */
SL_MUST_USE sl_status sl_key_add(sl_buffer *out, sl_bytes object, sl_columns columns,
                                 sl_buffer *scratch, sl_error *err);
/* Adds one value as a key spells it, from a string's content or another value's text. False if it
 * is not of the type. */
SL_MUST_USE bool sl_key_add_value(sl_buffer *out, sl_json_kind kind, sl_bytes content,
                                  sl_type_code type);
