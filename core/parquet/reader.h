/* Reads a file that parquet/writer.h wrote, a row group at a time, and refuses any other.
 *
 * The file is not trusted. Memory is the footer, and one row group both as it is stored and as
 * columns. parquet/format.h has their limits. Thread: one at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct sl_parquet_input {
    uint64_t size;
    /* Adds exactly `size` bytes, which lie within the file, to *out. It is called twice for the
     * footer, then once for each row group. */
    sl_status (*read)(void *state, uint64_t offset, size_t size, sl_buffer *out, sl_error *err);
    void *state;
} sl_parquet_input;

/* Whether a file that starts with these four or more bytes is meant as Parquet. */
bool sl_parquet_has_magic(sl_bytes start);

typedef struct sl_parquet_reader sl_parquet_reader;
struct sl_parquet_schema;
struct sl_parquet_rows;

/* Reads the footer, and gives the value that `key` has in its metadata. A row group whose
 * columns take more than limit_bytes will be refused.
 * Owns: the caller frees *reader, also after a failure; *value borrows from it. */
SL_MUST_USE sl_status sl_parquet_reader_open(sl_parquet_input input, size_t limit_bytes,
                                             sl_bytes key, sl_parquet_reader **reader,
                                             sl_bytes *value, sl_error *err);
/* For SL_AUTO. Accepts NULL in *reader. */
void sl_parquet_reader_free(sl_parquet_reader **reader);

/* Fails unless this is the file's schema. */
SL_MUST_USE sl_status sl_parquet_reader_check_schema(const sl_parquet_reader *reader,
                                                     const struct sl_parquet_schema *schema,
                                                     sl_error *err);
size_t sl_parquet_reader_group_count(const sl_parquet_reader *reader);
/* Replaces `rows`, which are of that schema, with the next row group. Whether its columns agree
 * with each other and with the count of rows is for the caller to check. */
SL_MUST_USE sl_status sl_parquet_reader_next(sl_parquet_reader *reader,
                                             struct sl_parquet_rows *rows, sl_error *err);
