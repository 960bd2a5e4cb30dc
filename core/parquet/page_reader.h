/* Turns the pages of a chunk back into a column, trusting none of them. Thread: one at a time. */
#pragma once

#include "compression/decompressor.h"
#include "parquet/column.h"

/* Start with the decompressor's kind and limit set. */
typedef struct sl_page_reader {
    sl_decompressor decompressor;
    sl_buffer dictionary;
    SL_VECTOR(sl_bytes) distinct; /* The values in it. */
    sl_buffer numbers;            /* Levels, indexes or booleans, as uint16_t. */
} sl_page_reader;

void sl_page_reader_free(sl_page_reader *reader);

/* Fills an empty column of `rows`. It then has a whole value for each entry that should have one.
 * Fails if the rows would pass the decompressor's limit. */
SL_MUST_USE sl_status sl_page_reader_read(sl_page_reader *reader, sl_bytes pages,
                                          sl_parquet_rows *rows, sl_parquet_column *column,
                                          sl_error *err);
