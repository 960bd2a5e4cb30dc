/* All that is shown of one task, as JSON, which is also how the cluster's other workers get it.
 * Thread: within sl_worker_visit. */
#pragma once

#include "engine/task/worker.h"

/* Owns: the caller. */
json_t *sl_task_report(const sl_task_view *task, const char *worker_id);
