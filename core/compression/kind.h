/* The ways to compress a block. Snappy and deflate are raw, with no frame and no checksum. */
#pragma once

typedef enum sl_compression { SL_UNCOMPRESSED, SL_SNAPPY, SL_DEFLATE, SL_ZSTANDARD } sl_compression;
