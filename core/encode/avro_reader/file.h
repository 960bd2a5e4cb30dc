/* Prints an Avro or a Parquet file as JSON lines, telling which it is by its content. Thread: any.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints each record as one line of plain JSON, spelled as the worker's own, and flushes `out`.
 * A path of "-" is standard input. At damage, the records before it have been printed, and the
 * error names the file and the place. */
SL_MUST_USE sl_status sl_print_record_file(const char *path, FILE *out, sl_error *err);
