/* Turns a column into the pages of a chunk, and describes the chunk for the footer.
 * Thread: one at a time. */
#pragma once

#include "compression/compressor.h"
#include "parquet/codec.h"
#include "parquet/dictionary.h"
#include "parquet/output.h"

/* Start with the first three set, and the compressor's kind. */
typedef struct sl_page_writer {
    sl_parquet_output output;
    sl_parquet_codec codec;
    sl_parquet_limits limits;
    sl_compressor compressor;
    uint64_t offset;       /* How many bytes the file has so far. */
    uint64_t plain_offset; /* How many it would have without compression. */
    sl_buffer pending;     /* Its last bytes, which are not yet with the output. */
    sl_parquet_dictionary dictionary;
    sl_buffer body;    /* Of the page at hand. */
    sl_buffer widened; /* Levels or booleans, as uint16_t. */
} sl_page_writer;

void sl_page_writer_free(sl_page_writer *writer);

/* Writes a column that has entries, and adds its ColumnChunk struct to `description`. */
SL_MUST_USE sl_status sl_page_writer_add_column(sl_page_writer *writer,
                                                const sl_parquet_column *column,
                                                sl_buffer *description, sl_error *err);
/* Adds bytes to the file as they are. Small pieces wait, and reach the output together. */
SL_MUST_USE sl_status sl_page_writer_add_bytes(sl_page_writer *writer, sl_bytes bytes,
                                               sl_error *err);
SL_MUST_USE sl_status sl_page_writer_flush(sl_page_writer *writer, sl_error *err);
