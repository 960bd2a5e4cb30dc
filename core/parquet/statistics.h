/* What the footer says of a chunk's values, by which readers skip row groups. Thread: any. */
#pragma once

#include "parquet/schema.h"
#include "parquet/thrift.h"

/* Writes the fields of a Statistics struct. `values` are as in a column, and repeats may be left
 * out. The bounds are exact or absent: absent for floats, since readers disagree about NaN, and if
 * either has more than 256 bytes. */
void sl_parquet_write_statistics(sl_thrift_writer *statistics, const sl_parquet_field *leaf,
                                 sl_bytes values, size_t null_count);
