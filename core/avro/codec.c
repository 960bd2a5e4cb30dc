#include "avro/codec.h"

#include <endian.h>
#include <libdeflate.h>

enum { KEPT_OUTPUT_BYTES = 1 << 20 };

const char *const sl_avro_codec_names[] = {[SL_UNCOMPRESSED] = "null",
                                           [SL_SNAPPY] = "snappy",
                                           [SL_DEFLATE] = "deflate",
                                           [SL_ZSTANDARD] = "zstandard",
                                           NULL};

bool sl_avro_codec_find(sl_bytes name, sl_compression *kind) {
    for (*kind = 0; sl_avro_codec_names[*kind] != NULL; ++*kind)
        if (sl_bytes_equal(name, sl_text(sl_avro_codec_names[*kind])))
            return true;
    return false;
}

/* In Avro, this follows a block's snappy form. */
static uint32_t checksum_of(sl_bytes plain) {
    return htobe32(libdeflate_crc32(0, plain.data, plain.size));
}

sl_bytes sl_avro_codec_compress(sl_compressor *compressor, sl_bytes block) {
    sl_bytes stored = sl_compress(compressor, block);
    if (compressor->kind != SL_SNAPPY)
        return stored;
    uint32_t checksum = checksum_of(block);
    sl_buffer_add(&compressor->output, (sl_bytes){(const char *)&checksum, sizeof checksum});
    return sl_buffer_bytes(&compressor->output);
}

void sl_avro_codec_trim(sl_compressor *compressor) {
    sl_buffer_reset(&compressor->output, KEPT_OUTPUT_BYTES);
}

sl_status sl_avro_codec_decompress(sl_decompressor *decompressor, sl_bytes *block, sl_error *err) {
    if (decompressor->kind != SL_SNAPPY)
        return sl_decompress(decompressor, *block, block, err);
    uint32_t checksum;
    if (block->size < sizeof checksum)
        return sl_fail(err, SL_FATAL, "the snappy data is damaged");
    sl_bytes stored = {block->data, block->size - sizeof checksum};
    memcpy(&checksum, stored.data + stored.size, sizeof checksum);
    SL_TRY(sl_decompress(decompressor, stored, block, err));
    if (checksum_of(*block) != checksum)
        return sl_fail(err, SL_FATAL, "the checksum does not match the data");
    return SL_OK;
}
