#include "compression/decompressor.h"

#include <libdeflate.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { FIRST_GUESS_BYTES = 256 << 10 };

static sl_status too_large(const sl_decompressor *state, sl_error *err) {
    return sl_fail(err, SL_FATAL, "it decompresses to more than the limit of %zu MiB",
                   state->limit_bytes >> 20);
}

static sl_status expand_snappy(sl_decompressor *state, sl_bytes stored, sl_error *err) {
    size_t size;
    if (snappy_uncompressed_length(stored.data, stored.size, &size) != SNAPPY_OK)
        return sl_fail(err, SL_FATAL, "the snappy data is damaged");
    if (size > state->limit_bytes)
        return too_large(state, err);
    char *plain = sl_buffer_reserve(&state->output, size);
    if (snappy_uncompress(stored.data, stored.size, plain, &size) != SNAPPY_OK)
        return sl_fail(err, SL_FATAL, "the snappy data is damaged");
    state->output.size = size;
    return SL_OK;
}

/* Deflate and zstandard need not state the size, so it is guessed until the data fits. */
static sl_status guess_higher(sl_decompressor *state, sl_error *err) {
    if (state->guess_bytes >= state->limit_bytes)
        return too_large(state, err);
    state->guess_bytes = SL_MIN(2 * state->guess_bytes, state->limit_bytes);
    return SL_OK;
}

static sl_status expand_deflate(sl_decompressor *state, sl_bytes stored, sl_error *err) {
    if (state->deflate == NULL)
        state->deflate = libdeflate_alloc_decompressor();
    SL_ASSERT(state->deflate != NULL);
    for (;;) {
        char *plain = sl_buffer_reserve(&state->output, state->guess_bytes);
        size_t size;
        enum libdeflate_result result = libdeflate_deflate_decompress(
            state->deflate, stored.data, stored.size, plain, state->guess_bytes, &size);
        if (result == LIBDEFLATE_SUCCESS) {
            state->output.size = size;
            return SL_OK;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return sl_fail(err, SL_FATAL, "the deflate data is damaged");
        SL_TRY(guess_higher(state, err));
    }
}

static sl_status expand_zstandard(sl_decompressor *state, sl_bytes stored, sl_error *err) {
    if (state->zstandard == NULL)
        state->zstandard = ZSTD_createDCtx();
    SL_ASSERT(state->zstandard != NULL);
    for (;;) {
        char *plain = sl_buffer_reserve(&state->output, state->guess_bytes);
        size_t result = ZSTD_decompressDCtx(state->zstandard, plain, state->guess_bytes,
                                            stored.data, stored.size);
        if (!ZSTD_isError(result)) {
            state->output.size = result;
            return SL_OK;
        }
        if (ZSTD_getErrorCode(result) != ZSTD_error_dstSize_tooSmall)
            return sl_fail(err, SL_FATAL, "the zstandard data is damaged (%s)",
                           ZSTD_getErrorName(result));
        SL_TRY(guess_higher(state, err));
    }
}

void sl_decompressor_free(sl_decompressor *decompressor) {
    libdeflate_free_decompressor(decompressor->deflate);
    ZSTD_freeDCtx(decompressor->zstandard);
    sl_buffer_free(&decompressor->output);
}

sl_status sl_decompress(sl_decompressor *decompressor, sl_bytes stored, sl_bytes *plain,
                        sl_error *err) {
    decompressor->output.size = 0;
    decompressor->guess_bytes = SL_MAX(decompressor->guess_bytes, FIRST_GUESS_BYTES);
    switch (decompressor->kind) {
    case SL_UNCOMPRESSED:
        *plain = stored;
        return SL_OK;
    case SL_SNAPPY:
        SL_TRY(expand_snappy(decompressor, stored, err));
        break;
    case SL_DEFLATE:
        SL_TRY(expand_deflate(decompressor, stored, err));
        break;
    case SL_ZSTANDARD:
        SL_TRY(expand_zstandard(decompressor, stored, err));
        break;
    }
    *plain = sl_buffer_bytes(&decompressor->output);
    return SL_OK;
}
