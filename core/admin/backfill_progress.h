/* The progress of a task's latest snapshot or backfill, as every route and command shows it.
 * No I/O. Thread: within sl_worker_visit. */
#pragma once

#include "engine/task/worker.h"

/* Whether one is running or has been requested. Only task 0 knows. */
bool sl_backfill_is_under_way(const sl_task_view *task);
/* Empty until a request is taken up, since the run's figures are then those of an earlier one. */
sl_copy_summary sl_backfill_summary_of(const sl_task_view *task);
size_t sl_backfill_tables_done(sl_copy_summary summary);

/* Such as "backfill running: 1 of 4 tables done, 900 rows sent; reading table Accounts".
 * Owns: the caller. */
char *sl_backfill_describe(const sl_task_view *task);
/* The status's member; JSON's null if there has been none. Owns: the caller. */
json_t *sl_backfill_progress(const sl_task_view *task);
