/* Writes a Parquet file from front to back.
 *
 * Rows gather in memory, column by column, until they fill a row group. Then each column in turn is
 * encoded and written. So memory is one row group, one page in both forms, and the footer so far.
 * Thread: one at a time. */
#pragma once

#include "parquet/codec.h"
#include "parquet/output.h"

/* Only tests use others, which must be lower. */
extern const sl_parquet_limits sl_parquet_default_limits;

typedef struct sl_parquet_writer sl_parquet_writer;
struct sl_parquet_schema;
struct sl_parquet_rows;

/* Owns: the caller frees it; the schema must outlive it. */
sl_parquet_writer *sl_parquet_writer_new(const struct sl_parquet_schema *schema,
                                         sl_parquet_codec codec, sl_parquet_limits limits,
                                         sl_parquet_output output);
/* Accepts NULL. It is all that may follow a failure. */
void sl_parquet_writer_free(sl_parquet_writer *writer);

/* Where the caller adds the entries of each row (parquet/column.h). */
struct sl_parquet_rows *sl_parquet_writer_rows(sl_parquet_writer *writer);
/* Fails if the row at hand is past its limit. Call it before the row is ended, and on the way
 * wherever a row could grow without end. */
SL_MUST_USE sl_status sl_parquet_writer_check_row(const sl_parquet_writer *writer, sl_error *err);
SL_MUST_USE sl_status sl_parquet_writer_end_row(sl_parquet_writer *writer, sl_error *err);
/* Writes the last row group and the footer, with one key and value as its metadata. */
SL_MUST_USE sl_status sl_parquet_writer_finish(sl_parquet_writer *writer, sl_bytes key,
                                               sl_bytes value, sl_error *err);
