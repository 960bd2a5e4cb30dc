/* Undoes the codec of an Avro container's blocks. Thread: one at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_AVRO_MAX_BLOCK_BYTES = 512 << 20 };

typedef struct sl_decompressor sl_decompressor;
typedef sl_status sl_expand_function(sl_decompressor *state, sl_bytes stored, sl_error *err);

/* A zeroed one may be freed. */
struct sl_decompressor {
    sl_expand_function *expand; /* Fills output. NULL for the null codec. */
    sl_buffer output;
    size_t guess_bytes;
    struct libdeflate_decompressor *deflate;
    struct ZSTD_DCtx_s *zstandard;
};

/* `codec` is the name in the file's header. */
SL_MUST_USE sl_status sl_decompressor_init(sl_decompressor *decompressor, sl_bytes codec,
                                           sl_error *err);
void sl_decompressor_free(sl_decompressor *decompressor);

/* Owns: *plain borrows from `stored` or the decompressor, until the next call on it. */
SL_MUST_USE sl_status sl_decompress(sl_decompressor *decompressor, sl_bytes stored, sl_bytes *plain,
                                    sl_error *err);
