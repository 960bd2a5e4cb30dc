/* How the pages of a Parquet file are compressed. */
#pragma once

#include "compression/kind.h"

typedef enum sl_parquet_codec {
    SL_PARQUET_UNCOMPRESSED,
    SL_PARQUET_SNAPPY,
    SL_PARQUET_ZSTD,
} sl_parquet_codec;

static const struct {
    sl_compression compression;
    int number; /* In the footer. */
} sl_parquet_codecs[] = {[SL_PARQUET_UNCOMPRESSED] = {SL_UNCOMPRESSED, 0},
                         [SL_PARQUET_SNAPPY] = {SL_SNAPPY, 1},
                         [SL_PARQUET_ZSTD] = {SL_ZSTANDARD, 6}};
