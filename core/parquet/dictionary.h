/* A column's distinct values, and for each of its values an index among them.
 * Thread: one at a time. */
#pragma once

#include "parquet/column.h"

/* A zeroed one is empty. */
typedef struct sl_parquet_dictionary {
    sl_buffer values; /* As in a column. */
    size_t count;
    uint16_t *indexes;
} sl_parquet_dictionary;

/* Replaces the dictionary with that of a column which has `value_count` values. False, with nothing
 * usable built, if its values pass limit_bytes or it would save no space. */
SL_MUST_USE bool sl_parquet_dictionary_build(sl_parquet_dictionary *dictionary,
                                             const sl_parquet_column *column, size_t value_count,
                                             size_t limit_bytes);
void sl_parquet_dictionary_free(sl_parquet_dictionary *dictionary);
