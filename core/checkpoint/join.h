/* How several tasks share one stream.
 *
 * Each partition is read by one task, but every task's checkpoint is a cut through the whole
 * stream: its own partitions as it has delivered them, and the others as their tasks have committed
 * them. The join of two such cuts is again one. So a task learns from its peers by joining what
 * they have stored, the scheduler's rules hold unchanged, and no task leads.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "checkpoint/checkpoint.h"

/* Stored checkpoints depend on it, so it can never change. */
uint32_t sl_task_of(const char *token, uint32_t task_count);

/* Makes `ours` cover what `theirs`, which is settled, covers too, and settles it. Where a partition
 * has merely moved on, it is not marked unsaved: the low watermark in the header says enough. The
 * gate becomes the higher of the two. The rest of the copies stays ours: only task 0's count. */
void sl_checkpoint_join(sl_checkpoint *ours, const sl_checkpoint *theirs);
