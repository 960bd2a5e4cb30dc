/* Merges each sink's checkpoints across tasks, before deciding where the sinks resume. Otherwise a
 * task with no checkpoint for sink B would copy sink A's, and B would skip records. No I/O. Thread:
 * one user at a time. */
#pragma once

#include "checkpoint/resume.h"

/* A zeroed one is empty. */
typedef struct sl_task_merge {
    sl_resume_sinks
        sinks; /* As if one task had stored them all. In the order of the first added. */
    sl_string_list names;
    uint64_t assignment_epoch; /* The latest. */
    uint32_t tasks;            /* The most that any checkpoint tells of. */
} sl_task_merge;

/* Takes one task's checkpoints out of `sinks`, before any choice. Add task 0 first, since it
 * tells whether a move of the position has outdated the others. The sinks' types are borrowed. */
SL_MUST_USE sl_status sl_task_merge_add(sl_task_merge *merge, sl_resume_sinks *task, sl_error *err);
void sl_task_merge_free(sl_task_merge *merge);
