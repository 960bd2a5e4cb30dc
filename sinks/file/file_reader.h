/* Reads one of the sink's files back, as runs of whole values: an Avro block, lines of JSON, or
 * rows of Parquet as Avro. It holds one run and one piece of the file at a time. Thread: as for the
 * storage, of which Avro and JSON need only storage_read. */
#pragma once

#include "rules/names.h"
#include "storage.h"

/* Owns: nothing. */
typedef struct stored_file {
    file_storage *storage;
    const char *path;
    file_type type;  /* What it holds now. */
    uint64_t length; /* As for storage_read. */
} stored_file;

/* The reader is told that the values are of `table`. *exists is as for storage_read. */
SL_MUST_USE sl_status file_reader_read(stored_file file, sl_bytes table,
                                       const sl_delivered_reader *reader, bool *exists,
                                       sl_error *err);
