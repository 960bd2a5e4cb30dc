/* Compresses whole blocks. Thread: one at a time. */
#pragma once

#include "base/bytes.h"
#include "compression/kind.h"

/* Start with {.kind = ...}. A zeroed one may be freed. */
typedef struct sl_compressor {
    sl_compression kind;
    sl_buffer output;
    struct libdeflate_compressor *deflate;
    struct ZSTD_CCtx_s *zstandard;
} sl_compressor;

void sl_compressor_free(sl_compressor *compressor);

/* Owns: the result is `block` if the kind is SL_UNCOMPRESSED, and else the contents of `output`. */
sl_bytes sl_compress(sl_compressor *compressor, sl_bytes block);
