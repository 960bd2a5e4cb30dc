/* Prints the Parquet files that spanline wrote, as the Avro datums that they were made from.
 * parquet/to_avro.h bounds the memory. Thread: any. */
#pragma once

#include "encode/avro_reader/datum.h"

/* `taken` is what has already been read from `in`. Parquet is read from its end, so input that
 * cannot seek is first copied to a temporary file. */
SL_MUST_USE sl_status sl_parquet_file_print(FILE *in, sl_bytes taken, sl_avro_printer *printer,
                                            sl_error *err);
