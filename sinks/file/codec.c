#include "codec.h"

#include <endian.h>
#include <libdeflate.h>

enum { KEPT_OUTPUT_BYTES = 1 << 20 };

const char *const codec_names[] = {[SL_UNCOMPRESSED] = "null",
                                   [SL_SNAPPY] = "snappy",
                                   [SL_DEFLATE] = "deflate",
                                   [SL_ZSTANDARD] = "zstandard",
                                   NULL};

/* In Avro, this follows a block's snappy form. */
static uint32_t checksum_of(sl_bytes plain) {
    return htobe32(libdeflate_crc32(0, plain.data, plain.size));
}

sl_bytes codec_compress(sl_compressor *compressor, sl_bytes block) {
    sl_bytes stored = sl_compress(compressor, block);
    if (compressor->kind != SL_SNAPPY)
        return stored;
    uint32_t checksum = checksum_of(block);
    sl_buffer_add(&compressor->output, (sl_bytes){(const char *)&checksum, sizeof checksum});
    return sl_buffer_bytes(&compressor->output);
}

void codec_trim(sl_compressor *compressor) {
    sl_buffer_reset(&compressor->output, KEPT_OUTPUT_BYTES);
}

bool codec_decompress(sl_decompressor *decompressor, sl_bytes *block) {
    size_t checksum_size = decompressor->kind == SL_SNAPPY ? sizeof(uint32_t) : 0;
    if (block->size < checksum_size)
        return false;
    sl_bytes stored = {block->data, block->size - checksum_size};
    sl_error ignored;
    if (sl_decompress(decompressor, stored, block, &ignored) != SL_OK)
        return false;
    return checksum_size == 0 ||
           memcmp(&(uint32_t){checksum_of(*block)}, stored.data + stored.size, checksum_size) == 0;
}
