/* Reads one of the sink's files back, as runs of whole values: an Avro block, or lines of JSON. It
 * holds one run and one piece of the file at a time. Thread: one at a time. */
#pragma once

#include "storage.h"

/* The reader gets copies of `blank`, which has the encoding, with their values and schema filled
 * in. `length` and *exists are as for storage_read. */
SL_MUST_USE sl_status file_reader_read(file_storage *storage, const char *path, uint64_t length,
                                       sl_delivered blank, const sl_delivered_reader *reader,
                                       bool *exists, sl_error *err);
