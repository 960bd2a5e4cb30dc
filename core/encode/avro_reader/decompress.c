#include "encode/avro_reader/decompress.h"

#include <endian.h>
#include <libdeflate.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/text/utf8.h"

enum { FIRST_GUESS_BYTES = 256 << 10, MAX_SHOWN_NAME_BYTES = 64 };

static sl_status too_large(sl_error *err) {
    return sl_fail(err, SL_FATAL, "it decompresses to more than the limit of %d MiB",
                   SL_AVRO_MAX_BLOCK_BYTES >> 20);
}

static sl_status expand_snappy(sl_decompressor *state, sl_bytes stored, sl_error *err) {
    uint32_t checksum;
    size_t size;
    if (stored.size < sizeof checksum ||
        snappy_uncompressed_length(stored.data, stored.size - sizeof checksum, &size) != SNAPPY_OK)
        return sl_fail(err, SL_FATAL, "the snappy data is damaged");
    stored.size -= sizeof checksum;
    memcpy(&checksum, stored.data + stored.size, sizeof checksum);
    if (size > SL_AVRO_MAX_BLOCK_BYTES)
        return too_large(err);
    char *plain = sl_buffer_reserve(&state->output, size);
    if (snappy_uncompress(stored.data, stored.size, plain, &size) != SNAPPY_OK)
        return sl_fail(err, SL_FATAL, "the snappy data is damaged");
    if (libdeflate_crc32(0, plain, size) != be32toh(checksum))
        return sl_fail(err, SL_FATAL, "the checksum does not match the data");
    state->output.size = size;
    return SL_OK;
}

/* Deflate and zstandard need not state the size, so it is guessed until the data fits. */
static sl_status guess_higher(sl_decompressor *state, sl_error *err) {
    if (state->guess_bytes >= SL_AVRO_MAX_BLOCK_BYTES)
        return too_large(err);
    state->guess_bytes *= 2;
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

sl_status sl_decompressor_init(sl_decompressor *decompressor, sl_bytes codec, sl_error *err) {
    static const struct {
        const char *name;
        sl_expand_function *expand;
    } codecs[] = {{"null", NULL},
                  {"snappy", expand_snappy},
                  {"deflate", expand_deflate},
                  {"zstandard", expand_zstandard}};
    for (size_t i = 0; i < SL_COUNT(codecs); i++) {
        if (sl_bytes_equal(codec, sl_text(codecs[i].name))) {
            *decompressor = (sl_decompressor){codecs[i].expand, .guess_bytes = FIRST_GUESS_BYTES};
            return SL_OK;
        }
    }
    SL_AUTO(sl_buffer_free) sl_buffer shown = {0};
    sl_utf8_add_printable(&shown, (sl_bytes){codec.data, SL_MIN(codec.size, MAX_SHOWN_NAME_BYTES)});
    return sl_fail(err, SL_FATAL,
                   "the codec \"%s\" is not one of null, snappy, deflate and zstandard",
                   sl_buffer_text(&shown));
}

void sl_decompressor_free(sl_decompressor *decompressor) {
    libdeflate_free_decompressor(decompressor->deflate);
    ZSTD_freeDCtx(decompressor->zstandard);
    sl_buffer_free(&decompressor->output);
}

sl_status sl_decompress(sl_decompressor *decompressor, sl_bytes stored, sl_bytes *plain,
                        sl_error *err) {
    *plain = stored;
    if (decompressor->expand == NULL)
        return SL_OK;
    decompressor->output.size = 0;
    SL_TRY(decompressor->expand(decompressor, stored, err));
    *plain = sl_buffer_bytes(&decompressor->output);
    return SL_OK;
}
