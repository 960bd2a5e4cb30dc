/* Writes _SUCCESS into a period's folder once every task has finished its files there.
 *
 * What is still to be marked is kept beside the files, as empty ones, so that whichever task passes
 * a period last can mark it, even for a task that no longer exists. A frozen format:
 *
 *     _spanline/<connector>.<sink>/unmarked/<table>/<period>    a folder that has no _SUCCESS yet
 *
 * Thread: one at a time. */
#pragma once

#include "rules/period.h"
#include "task_reports.h"

typedef struct success_marker success_marker;

/* No I/O. Owns: borrows storage and reports. */
success_marker *success_marker_new(file_storage *storage, task_reports *reports,
                                   const sl_setup *setup);
/* Accepts NULL. */
void success_marker_destroy(success_marker *marker);

/* For a folder that is getting a file. It must settle before that is committed. */
SL_MUST_USE sl_status success_marker_expect(success_marker *marker, const char *table_directory,
                                            time_period period, sl_error *err);
/* Does no I/O unless an hour has passed, or another task has yet to pass it. */
SL_MUST_USE sl_status success_marker_advance(success_marker *marker, task_progress own,
                                             sl_error *err);
