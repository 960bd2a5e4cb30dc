/* How the tasks of a cluster tell each other how far their files are finished. Each keeps an empty
 * file, whose name is that of rules/progress_rules.h. A frozen format:
 *
 *     _spanline/<connector>.<sink>/passed/<task>/<progress>
 *
 * A task reports before it reads, so of two that pass a time at once, at least one sees the other.
 * It also reports before its first record, so what it said before a rewind is gone by the time that
 * the host's watermark can move again. Outside a cluster there is no I/O. Thread: one at a time. */
#pragma once

#include "rules/progress_rules.h"
#include "storage.h"

typedef struct task_reports task_reports;

/* No I/O. Owns: borrows storage. */
task_reports *task_reports_new(file_storage *storage, const sl_setup *setup);
/* Accepts NULL. */
void task_reports_destroy(task_reports *reports);

/* Finds this task's earlier reports, for the first post to remove. Only before the first commit,
 * whose success shows that none of them is a successor's. */
SL_MUST_USE sl_status task_reports_find_earlier(task_reports *reports, sl_error *err);
/* Does no I/O if the other tasks know this already. */
SL_MUST_USE sl_status task_reports_post(task_reports *reports, task_progress own, sl_error *err);
/* Only after a post. */
SL_MUST_USE sl_status task_reports_read(task_reports *reports, sink_progress *all, sl_error *err);
