/* Prints Avro object container files as JSON lines.
 *
 * Files are not trusted, so datums are decoded here and not by avro-c, which allocates whatever a
 * length claims, recurses without limit and drops logical types. The limits are 512 MiB for a block
 * (stored and decompressed), 16 MiB for the schema and 200 levels of nesting; datum.h bounds the
 * time. Memory is the schema, one block in both forms, and a few MiB of a line. Thread: any. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints each record as one line of plain JSON, spelled as the worker's own, and flushes `out`.
 * A path of "-" is standard input. At damage, the records before it have been printed, and the
 * error names the file and the offset of the block. */
SL_MUST_USE sl_status sl_avro_file_print(const char *path, FILE *out, sl_error *err);
