/* Writes _SUCCESS into a period's folder once every task has finished its files there.
 *
 * What is still to be marked is kept beside the files, as empty ones, so that whichever task passes
 * a period last can mark it, even for a task that no longer exists. A frozen format:
 *
 *     _spanline/<connector>.<sink>/unmarked/<table>/<period>    a folder that has no _SUCCESS yet
 *     _spanline/<connector>.<sink>/passed/<task>/<hour>         all earlier hours are finished
 *
 * Thread: one at a time. */
#pragma once

#include "rules/period.h"
#include "storage.h"

typedef struct success_marker success_marker;

/* No I/O. Owns: borrows storage. */
success_marker *success_marker_new(file_storage *storage, const sl_setup *setup);
/* Accepts NULL. */
void success_marker_destroy(success_marker *marker);

/* For a folder that is getting a file. It must settle before that is committed. */
SL_MUST_USE sl_status success_marker_expect(success_marker *marker, const char *table_directory,
                                            time_period period, sl_error *err);
/* This task has published all its files for the periods that have ended by that time. Does no I/O
 * unless an hour has passed, or another task has yet to pass it. */
SL_MUST_USE sl_status success_marker_advance(success_marker *marker, int64_t complete_micros,
                                             sl_error *err);
