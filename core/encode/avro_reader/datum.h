/* Turns Avro's binary encoding into plain JSON, trusting none of it.
 *
 * Some values take no bytes and others compress to almost none, so a small file can describe more
 * than could ever be printed. Work is therefore counted in steps, about one for a value, and a file
 * earns steps by its size. Thread: one user per printer. */
#pragma once

#include <stdio.h>

#include "avro/type_tree.h"

/* Start with {.out = ...}. Owns: the caller frees `line`. */
typedef struct sl_avro_printer {
    FILE *out;
    bool output_failed; /* Then the error is not about the file. */
    uint64_t steps_earned, steps_taken;
    sl_buffer line;
} sl_avro_printer;

/* Prints each of a block's `count` datums as a line, whole or not at all. */
SL_MUST_USE sl_status sl_avro_print_block(sl_avro_printer *printer, const sl_avro_type *type,
                                          sl_bytes datums, int64_t count, size_t stored_bytes,
                                          sl_error *err);

/* The same for datums that came from Parquet, each of which takes at least a byte. They earn steps
 * by their own size, since a column of repeats may rightly be stored in a few bytes. */
SL_MUST_USE sl_status sl_avro_print_run(sl_avro_printer *printer, const sl_avro_type *type,
                                        sl_bytes datums, sl_error *err);

/* Adds one small datum as it would be printed. */
SL_MUST_USE sl_status sl_avro_add_json(sl_buffer *out, const sl_avro_type *type, sl_bytes datum,
                                       sl_error *err);
