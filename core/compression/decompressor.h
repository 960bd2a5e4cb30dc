/* Decompresses whole blocks, trusting none. Thread: one at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "compression/kind.h"

/* Start with {.kind = ..., .limit_bytes = ...}. The kind may change between blocks. A zeroed one
 * may be freed. */
typedef struct sl_decompressor {
    sl_compression kind;
    size_t limit_bytes; /* Of a decompressed block. At least 1 MiB. */
    sl_buffer output;
    size_t guess_bytes;
    struct libdeflate_decompressor *deflate;
    struct ZSTD_DCtx_s *zstandard;
} sl_decompressor;

void sl_decompressor_free(sl_decompressor *decompressor);

/* Owns: *plain borrows from `stored` or the decompressor, until the next call on it. */
SL_MUST_USE sl_status sl_decompress(sl_decompressor *decompressor, sl_bytes stored, sl_bytes *plain,
                                    sl_error *err);
