/* What a replay says of itself: progress on standard error, and a summary on standard output.
 * Thread: main. */
#pragma once

#include "cli/replay/plan.h"
#include "engine/task/task.h"

/* Start with {.plan = ...}. */
typedef struct sl_replay_progress {
    const sl_replay_plan *plan;
    int64_t first_ms, logged_ms; /* When it was first seen to run, and last logged. */
    sl_time first_low_watermark;
    int logged_percent;
} sl_replay_progress;

/* Redraws the line on a terminal. Elsewhere it logs at each tenth of the way, and every 10 s. */
void sl_replay_show_progress(sl_replay_progress *progress, const sl_task_status *status,
                             sl_metrics *metrics);

/* `had_begun` says that it also ran before this process, whose metrics are all that is known. */
void sl_replay_print_summary(const sl_replay_plan *plan, sl_metrics *metrics, bool is_complete,
                             bool had_begun);
/* For a replay that an earlier process has finished. */
void sl_replay_print_finished(const sl_replay_plan *plan, const char *finished_at);
