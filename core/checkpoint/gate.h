/* The gate holds back a sink's changes after some time. In a backfill it keeps a table's changes
 * behind its rows, and lets other tables' changes pass. In commit order it holds them all.
 *
 * While a sink's gate is closed at time T, its checkpoint takes no event after T, other than an
 * announcement. So it stays a plain cut through the stream, which a restart reads on from, and
 * which other tasks and a new sink can trust. A record after T goes one of two ways:
 *
 *   of a held table   It waits in memory until the gate has risen to its time. A crash loses it,
 *                     and it is read again.
 *   of another table  It is delivered at once, and noted in its partition's "ahead" entry. That is
 *                     a position in the checkpoint that speaks only for the tables that are not
 *                     held, so that such a record is skipped when it is read again.
 *
 * An ahead entry is kept as a finished partition, and so is dropped once the low watermark has
 * passed it. Until all are gone, the gate cannot close for other tables.
 *
 * In commit order the gate never opens, and nothing is delivered ahead. Once every partition has
 * been read through a time, no earlier change can come, so those that wait can be sorted and
 * delivered. Then the gate rises to that time, but never past a backfill's. So each commit is a cut
 * through the stream at one time, which splits no transaction. That time needs no storing, since it
 * is just below the low watermark. lead.h bounds what waits.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "checkpoint/checkpoint.h"

/* Whether a backfill waits for the gate to be closed, and that can be done now. */
bool sl_gate_should_close(const sl_checkpoint *checkpoint);
/* Closes it for the tables that are being backfilled, at the latest time that the checkpoint
 * covers. With several tasks, that must be the join of them all, and none may be running. */
void sl_gate_close(sl_checkpoint *checkpoint);

/* Whether, in row order, the events of a settled checkpoint must go through sl_gate_apply. */
static inline bool sl_gate_is_needed(const sl_checkpoint *checkpoint) {
    return checkpoint->copies.gate != SL_TIME_MAX || checkpoint->ahead_count > 0;
}

typedef struct sl_gate sl_gate;

/* The checkpoint must outlive it. Owns: the caller. */
sl_gate *sl_gate_new(sl_checkpoint *checkpoint, bool has_commit_order);
/* Accepts NULL. */
void sl_gate_free(sl_gate *gate);

/* What becomes of an event's records. */
typedef enum sl_fate { SL_FATE_SKIP, SL_FATE_DELIVER, SL_FATE_HOLD } sl_fate;

/* In place of sl_checkpoint_apply. There is a fate for each event. Pass SL_FATE_HOLD for a record
 * of a held table, SL_FATE_DELIVER for any other that the sink takes, and otherwise SL_FATE_SKIP.
 */
SL_MUST_USE sl_status sl_gate_apply(sl_gate *gate, const sl_progress_events *events, sl_fate *fates,
                                    sl_error *err);
/* After the checkpoint's gate has risen: applies the events up to it. The caller must then deliver
 * its held records up to that time, in order, before any other record or a commit. */
SL_MUST_USE sl_status sl_gate_release(sl_gate *gate, sl_error *err);

/* In commit order: applies the events up to `time`, whose records the caller has delivered. */
SL_MUST_USE sl_status sl_gate_raise(sl_gate *gate, sl_time time, sl_error *err);

/* The memory that its waiting events take, roughly. */
size_t sl_gate_bytes(const sl_gate *gate);
