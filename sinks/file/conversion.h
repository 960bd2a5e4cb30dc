/* Makes Parquet out of staged Avro. A Parquet file cannot be read before its footer is written, and
 * is compact only with many rows in a group, so records are first committed to an Avro container.
 *
 * The result is a draft: a second dot file, in the epoch of the writer that makes it. It counts for
 * nothing until a saved note calls the file sealed, and from then on the staged file counts for
 * nothing. So only one result is ever published, whoever crashes or freezes, and two conversions of
 * one file need not give the same bytes. Thread: any, beside the storage's own. */
#pragma once

#include <stdatomic.h>

#include "parquet/codec.h"
#include "recovery.h"

/* Gives each staged file of the note a durable draft in the context's epoch, and that draft's
 * length. It fails soon after the host interrupts, or *is_cancelled is set, which may be NULL. */
SL_MUST_USE sl_status conversion_run(const writer_context *context, sl_parquet_codec codec,
                                     file_note *note, const atomic_bool *is_cancelled,
                                     sl_error *err);
/* Fails unless those drafts are still whole. Call it just before they are sealed, since a sealed
 * file that is gone is taken for published. Thread: the storage's. */
SL_MUST_USE sl_status conversion_confirm(const writer_context *context, const file_note *note,
                                         sl_error *err);
