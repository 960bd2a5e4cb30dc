/* Prints Avro object container files as JSON lines.
 *
 * Files are not trusted, so datums are decoded here and not by avro-c, which allocates whatever a
 * length claims, recurses without limit and drops logical types. The limits are 512 MiB for a block
 * (stored and decompressed), 16 MiB for the schema and 200 levels of nesting; datum.h bounds the
 * time. Memory is the schema, one block in both forms, and a few MiB of a line. Thread: any. */
#pragma once

#include "encode/avro_reader/datum.h"

#define SL_AVRO_MAGIC SL_LITERAL("Obj\x01")

/* Prints what follows the magic, which has been read. At damage, the records before it have been
 * printed, and the error names the offset of the block. */
SL_MUST_USE sl_status sl_avro_container_print(FILE *in, sl_avro_printer *printer, sl_error *err);
