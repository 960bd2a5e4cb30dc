/* Brings a writer's files back in line with its saved note. Any step may be cut off: the same note
 * then leads the next writer to the same result. */
#pragma once

#include "rules/note.h"
#include "storage.h"

/* What identifies one writer in a storage, and its way to the host. Owns: nothing. */
typedef struct writer_context {
    const sl_host *host;
    sl_context *host_context;
    file_storage *storage;
    const char *prefix;
    uint64_t epoch;
} writer_context;

/* Publishes the note's sealed files, removes obsolete files, and copies the committed part of each
 * open file to a dot file of the context's epoch: a writer that was replaced while frozen may yet
 * append to the original. A staged Parquet file is left to conversion_run, whose draft serves as
 * its copy. Changes nothing if the note and the files disagree. */
SL_MUST_USE sl_status recovery_begin(const writer_context *context, const file_note *note,
                                     sl_error *err);
/* Removes the originals. Only once a note that covers the copies instead has been saved. */
SL_MUST_USE sl_status recovery_end(const writer_context *context, const file_note *note,
                                   sl_error *err);
/* Whether recovery_begin would accept the files, allowing for a writer that is still running.
 * Writes nothing. */
SL_MUST_USE sl_status recovery_check(const writer_context *context, const file_note *note,
                                     sl_error *err);

/* Gives a sealed file of `epoch` its finished name. Only once a note that calls it sealed has been
 * saved. */
SL_MUST_USE sl_status publish_file(const writer_context *context, const note_file *file,
                                   uint64_t epoch, sl_error *err);
