#include "compression/compressor.h"

#include <libdeflate.h>
#include <snappy-c.h>
#include <zstd.h>

/* Higher levels cost several times the CPU for a few percent of the size. */
enum { DEFLATE_LEVEL = 1, ZSTANDARD_LEVEL = 1 };

/* Given room for its worst case, a compressor can only run out of memory, which aborts here as it
 * does everywhere. Hence the assertions. */

static void compress_snappy(sl_bytes block, sl_buffer *out) {
    size_t size = snappy_max_compressed_length(block.size);
    snappy_status status =
        snappy_compress(block.data, block.size, sl_buffer_reserve(out, size), &size);
    SL_ASSERT(status == SNAPPY_OK);
    out->size = size;
}

static void compress_deflate(sl_compressor *state, sl_bytes block, sl_buffer *out) {
    if (state->deflate == NULL)
        state->deflate = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    SL_ASSERT(state->deflate != NULL);
    size_t room = libdeflate_deflate_compress_bound(state->deflate, block.size);
    out->size = libdeflate_deflate_compress(state->deflate, block.data, block.size,
                                            sl_buffer_reserve(out, room), room);
    SL_ASSERT(out->size > 0);
}

static void compress_zstandard(sl_compressor *state, sl_bytes block, sl_buffer *out) {
    if (state->zstandard == NULL) {
        state->zstandard = ZSTD_createCCtx();
        SL_ASSERT(state->zstandard != NULL);
        ZSTD_CCtx_setParameter(state->zstandard, ZSTD_c_compressionLevel, ZSTANDARD_LEVEL);
        ZSTD_CCtx_setParameter(state->zstandard, ZSTD_c_checksumFlag, 1);
    }
    size_t room = ZSTD_compressBound(block.size);
    out->size = ZSTD_compress2(state->zstandard, sl_buffer_reserve(out, room), room, block.data,
                               block.size);
    SL_ASSERT(!ZSTD_isError(out->size));
}

sl_bytes sl_compress(sl_compressor *compressor, sl_bytes block) {
    compressor->output.size = 0;
    switch (compressor->kind) {
    case SL_UNCOMPRESSED:
        return block;
    case SL_SNAPPY:
        compress_snappy(block, &compressor->output);
        break;
    case SL_DEFLATE:
        compress_deflate(compressor, block, &compressor->output);
        break;
    case SL_ZSTANDARD:
        compress_zstandard(compressor, block, &compressor->output);
        break;
    }
    return sl_buffer_bytes(&compressor->output);
}

void sl_compressor_free(sl_compressor *compressor) {
    libdeflate_free_compressor(compressor->deflate);
    ZSTD_freeCCtx(compressor->zstandard);
    sl_buffer_free(&compressor->output);
}
