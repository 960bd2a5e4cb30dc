/* Undoes the codec of an Avro container's blocks. Thread: one at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_AVRO_MAX_BLOCK_BYTES = 512 << 20 };

typedef struct sl_decompressor sl_decompressor;

/* `codec` is the name in the file's header. Owns: the caller destroys *decompressor. */
SL_MUST_USE sl_status sl_decompressor_new(sl_bytes codec, sl_decompressor **decompressor,
                                          sl_error *err);
/* Accepts NULL. */
void sl_decompressor_destroy(sl_decompressor *decompressor);

/* Owns: *plain borrows from `stored` or the decompressor, until the next call on it. */
SL_MUST_USE sl_status sl_decompress(sl_decompressor *decompressor, sl_bytes stored, sl_bytes *plain,
                                    sl_error *err);
