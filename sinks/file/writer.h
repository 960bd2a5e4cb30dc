/* Sends each record to the folder of its table and period, and commits the folders together.
 * After a failure, only writer_destroy may follow. Thread: one at a time. */
#pragma once

#include "folder.h"
#include "task_reports.h"

typedef struct file_writer file_writer;

/* Goes on from `recovered`, whose open files have been copied or converted: the copies start out
 * sealed. Owns: borrows context and reports. */
file_writer *writer_new(const writer_context *context, task_reports *reports, const sl_setup *setup,
                        file_settings settings, const file_note *recovered);
/* Accepts NULL. Drops buffered records and leaves every file as it is. */
void writer_destroy(file_writer *writer);

/* Gives the host a record that could not be converted to Parquet. */
SL_MUST_USE sl_status writer_add(file_writer *writer, const sl_record *record, sl_error *err);
/* Whether files are waiting for a commit that should not wait for the timer. */
bool writer_wants_commit(const file_writer *writer);

/* Makes every record durable, seals the files that are due or converted, and sets the commit's
 * note, which is borrowed until the next flush. */
SL_MUST_USE sl_status writer_flush(file_writer *writer, sl_commit *commit, sl_error *err);
/* Finishes the sealed files, and then tells readers how far they reach. Only straight after a flush
 * whose note has been saved. */
SL_MUST_USE sl_status writer_publish(file_writer *writer, sl_error *err);
