#include "parquet/statistics.h"

#include "parquet/column.h"

enum { MAX_BOUND_BYTES = 256 };
enum { NULL_COUNT = 3, MAX_VALUE = 5, MIN_VALUE, MAX_IS_EXACT, MIN_IS_EXACT };

/* Integers and decimals are signed. Booleans, strings and bytes compare as unsigned bytes. */
SL_INLINE bool is_less(sl_parquet_type type, sl_bytes a, sl_bytes b) {
    switch (type) {
    case SL_PARQUET_INT32:
    case SL_PARQUET_INT64:
    case SL_PARQUET_DATE:
    case SL_PARQUET_TIMESTAMP:
        return sl_parquet_integer(a) < sl_parquet_integer(b);
    case SL_PARQUET_DECIMAL:
        if (a.data[0] != b.data[0])
            return (int8_t)a.data[0] < (int8_t)b.data[0];
        return sl_bytes_compare(a, b) < 0;
    default:
        return sl_bytes_compare(a, b) < 0;
    }
}

void sl_parquet_write_statistics(sl_thrift_writer *statistics, const sl_parquet_field *leaf,
                                 sl_bytes values, size_t null_count) {
    sl_thrift_i64(statistics, NULL_COUNT, null_count);
    if (values.size == 0 || leaf->type == SL_PARQUET_FLOAT || leaf->type == SL_PARQUET_DOUBLE)
        return;
    sl_bytes min = sl_parquet_content(leaf, sl_parquet_value_at(leaf, values.data)), max = min;
    while (values.size > 0) {
        sl_bytes value = sl_parquet_value_at(leaf, values.data);
        sl_bytes content = sl_parquet_content(leaf, value);
        if (is_less(leaf->type, max, content))
            max = content;
        else if (is_less(leaf->type, content, min))
            min = content;
        values = sl_bytes_after(values, value.size);
    }
    if (min.size > MAX_BOUND_BYTES || max.size > MAX_BOUND_BYTES)
        return;
    sl_thrift_binary(statistics, MAX_VALUE, max);
    sl_thrift_binary(statistics, MIN_VALUE, min);
    sl_thrift_bool(statistics, MAX_IS_EXACT, true);
    sl_thrift_bool(statistics, MIN_IS_EXACT, true);
}
