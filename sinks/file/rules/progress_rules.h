/* How far the files of one task, and of all, are finished, and what the watermark makes of that.
 * Times are microseconds since the Unix epoch, and 0 if there is nothing to tell. No I/O. */
#pragma once

#include "base/bytes.h"

typedef struct task_progress {
    uint64_t epoch;          /* Of the writer that tells it. */
    int64_t hour_micros;     /* Its files of all earlier hours are finished. */
    int64_t finished_micros; /* Its changes up to and including this time are in finished files. */
} task_progress;

/* After a commit whose sealed files have been published. `oldest_open_micros` is the least commit
 * time in the files that stay open, or INT64_MAX. */
task_progress progress_after(const sl_commit *commit, uint64_t epoch, int64_t oldest_open_micros);

/* "<hour>.<epoch>.<finished>", as in "2026-01-02T03.7.1767323045678901". A frozen format, in which
 * "<hour>" alone has zero for the others. Owns: the caller. */
char *progress_name(task_progress progress);
SL_MUST_USE bool progress_parse(const char *name, task_progress *progress);

/* Of two reports of one task, the one that counts. A later writer's wins even if it is behind,
 * since that follows a rewind. */
task_progress progress_latest(task_progress a, task_progress b);

/* What one task learns from the reports of all. */
typedef struct sink_progress {
    int64_t hour_micros, finished_micros; /* The least of the tasks'. */
    bool is_superseded;                   /* Its task has a later writer. */
} sink_progress;

/* `reports` has each task's latest, zeroed where there is none. `own` stands for that of `task`. */
sink_progress progress_of_all(const task_progress *reports, uint32_t count, uint32_t task,
                              task_progress own);

/* The watermark that should replace `shown`, which was read before the reports behind `all`.
 * `committed` is the host's watermark_micros, which is 0 during a snapshot. The shown one has never
 * passed that of a live writer, so only a rewind or a reset can have put it ahead. */
int64_t progress_next_watermark(int64_t shown, int64_t committed, task_progress own,
                                sink_progress all);
