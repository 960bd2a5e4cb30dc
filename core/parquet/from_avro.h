/* Makes one Parquet file from Avro datums of one schema, which it keeps in the footer.
 * parquet/avro_schema.h says which schemas it takes, and parquet/writer.h what memory it uses. The
 * same datums give the same file, however they are split among calls. Thread: one at a time. */
#pragma once

#include "parquet/writer.h"

typedef struct sl_parquet_converter sl_parquet_converter;

/* Writes nothing yet. Owns: copies the schema; the caller frees *converter, which is NULL after a
 * failure. */
SL_MUST_USE sl_status sl_parquet_converter_new(sl_bytes avro_schema, sl_parquet_codec codec,
                                               sl_parquet_output output,
                                               sl_parquet_converter **converter, sl_error *err);
/* For tests. */
SL_MUST_USE sl_status sl_parquet_converter_new_with_limits(
    sl_bytes avro_schema, sl_parquet_codec codec, sl_parquet_limits limits,
    sl_parquet_output output, sl_parquet_converter **converter, sl_error *err);
/* Takes whole datums, end to end. Bad ones give SL_FATAL. A failure of the output is passed on as
 * it is. After a failure, or after finishing, the converter may only be freed. */
SL_MUST_USE sl_status sl_parquet_converter_add(sl_parquet_converter *converter, sl_bytes datums,
                                               sl_error *err);
SL_MUST_USE sl_status sl_parquet_converter_finish(sl_parquet_converter *converter, sl_error *err);
/* The most that its rows have taken in memory at once. It keeps that room until it is freed. */
size_t sl_parquet_converter_peak_bytes(const sl_parquet_converter *converter);
/* For SL_AUTO. Accepts NULL in *converter, and sets it to NULL. */
void sl_parquet_converter_free(sl_parquet_converter **converter);
