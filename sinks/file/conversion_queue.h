/* Converts complete staged files on a thread of its own. That takes seconds for a large one. Done
 * in publish, it would hold up the commits of every table, and soon the reading for the other
 * sinks.
 *
 * The thread takes all that is waiting as one batch, and a later commit seals the batch as a whole.
 * So files appear in the same order as Avro files would, and those of one commit appear together.
 * After a failure, only conversion_queue_destroy may follow. Thread: one at a time. */
#pragma once

#include "parquet/codec.h"
#include "recovery.h"

/* What readers may be told once the files that were complete at a commit have been published. */
typedef struct commit_reach {
    sl_commit commit;
    int64_t oldest_open_micros; /* As for progress_after. */
} commit_reach;

typedef struct conversion_queue conversion_queue;

/* No I/O. Owns: borrows context. */
conversion_queue *conversion_queue_new(const writer_context *context, sl_parquet_codec codec);
/* Cancels the conversion, and leaves every file as it is. */
void conversion_queue_destroy(conversion_queue *queue);

/* At each commit: takes its complete files, which have settled, and leaves *staged empty. */
void conversion_queue_add(conversion_queue *queue, file_note *staged, commit_reach reach);
/* After that: adds to *sealed the batch that is converted, if one is, and starts the next. Moves
 * *reached to the latest commit that has no file left here. Waits for the batch only if 256 MiB or
 * 4,096 files are waiting behind it, and for all files at the last commit. */
SL_MUST_USE sl_status conversion_queue_advance(conversion_queue *queue, file_note *sealed,
                                               commit_reach *reached, sl_error *err);

/* Whether a batch has ended, so that only a commit is lacking. */
bool conversion_queue_has_results(const conversion_queue *queue);
/* Adds its files to the note, as staged ones. The note borrows their directories. */
void conversion_queue_describe(const conversion_queue *queue, file_note *note);
