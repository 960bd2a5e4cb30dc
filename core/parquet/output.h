/* Where a Parquet file goes, and the sizes at which it is split up. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct sl_parquet_output {
    /* Adds to the file. Owns: the bytes are borrowed until it returns. */
    sl_status (*write)(void *state, sl_bytes bytes, sl_error *err);
    void *state;
} sl_parquet_output;

/* Sizes are those of columns in memory (parquet/column.h). */
typedef struct sl_parquet_limits {
    size_t row_group_bytes;  /* The row that reaches this is the last of its row group. */
    size_t page_bytes;       /* Likewise. */
    size_t dictionary_bytes; /* A chunk whose distinct values take more has no dictionary. */
    size_t row_bytes;        /* A larger row is an error. */
} sl_parquet_limits;
