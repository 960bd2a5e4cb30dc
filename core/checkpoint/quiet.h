/* Keeps heartbeats from rewriting every partition's entry, whose key is a long token.
 *
 * A partition that has moved without passing a record is stored once more, marked as quiet. Its
 * entry then stays as it is until something other than a heartbeat happens. The header has the
 * quiet time, which is the least position of the quiet partitions, and each of them is loaded as at
 * that time unless its entry has a later one.
 *
 * So a quiet partition may be loaded behind its position, but only by a stretch that has no record.
 * The least position is always loaded exactly, and with it the watermark. No loaded position falls
 * from one commit to the next, since a partition that is behind the quiet time is not marked.
 *
 * No I/O, clock or lock. Thread: one user per checkpoint. */
#pragma once

#include "checkpoint/checkpoint.h"

/* A quiet partition is loaded at most this far behind its position, even if another has stalled. */
#define SL_LONGEST_QUIET_LAG (60 * SL_SECOND)

/* Before a commit: sets the quiet time and which partitions are quiet, and marks as unsaved those
 * whose entries must change. */
void sl_quiet_review(sl_checkpoint *checkpoint);
