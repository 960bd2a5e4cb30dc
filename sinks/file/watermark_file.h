/* Tells readers up to which time every change is in a finished file. A frozen format:
 *
 *     _watermarks/<connector>.<sink>.json
 *     {"watermark": "2026-01-02T03:04:05.678901Z"}
 *
 * Task 0 keeps it up to date. The others do so only at their first and last commit, since any of
 * them may be the first to know of a rewind, or the last to stop. A writer replaces only what it
 * has read, so one that was frozen in between changes nothing. Thread: one at a time. */
#pragma once

#include "task_reports.h"

typedef struct watermark_file watermark_file;

/* No I/O. It is updated at most every interval_ms, but always at the first and last commit.
 * Owns: borrows storage and reports. */
watermark_file *watermark_file_new(file_storage *storage, task_reports *reports,
                                   const sl_setup *setup, int64_t interval_ms);
/* Accepts NULL. */
void watermark_file_destroy(watermark_file *file);

/* The commit's sealed files have been published and have settled. */
SL_MUST_USE sl_status watermark_file_advance(watermark_file *file, const sl_commit *commit,
                                             task_progress own, sl_error *err);
