/* The line that shows a bounded run, a catch-up, a snapshot or a backfill on a terminal.
 * Thread: main. */
#pragma once

#include "engine/task/worker.h"

/* A zeroed one has shown nothing. */
typedef struct sl_progress_line {
    int64_t sampled_ms;
    uint64_t sampled_changes;
    double changes_per_second;
} sl_progress_line;

/* Redraws the line, or removes it if every connector is live or over. */
void sl_progress_line_update(sl_progress_line *line, sl_worker *worker);
