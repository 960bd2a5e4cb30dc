/* Compresses and decompresses the blocks of an Avro container. Thread: one at a time. */
#pragma once

#include "compression/compressor.h"
#include "compression/decompressor.h"

/* Avro's names, by sl_compression. Ends with NULL. */
extern const char *const sl_avro_codec_names[];
/* False if no codec has that name. */
SL_MUST_USE bool sl_avro_codec_find(sl_bytes name, sl_compression *kind);

/* Owns: the result borrows from `block` or the compressor, until the next call on it. */
sl_bytes sl_avro_codec_compress(sl_compressor *compressor, sl_bytes block);
/* Gives back the memory that an unusually large block took. */
void sl_avro_codec_trim(sl_compressor *compressor);

/* *block becomes the plain bytes, which are borrowed likewise. Fails if it is damaged. */
SL_MUST_USE sl_status sl_avro_codec_decompress(sl_decompressor *decompressor, sl_bytes *block,
                                               sl_error *err);
