/* Decides which of a batch's records one sink is to be written now, and moves its checkpoint past
 * them. It skips those that the sink already has, and holds back those that must wait for the gate:
 * some during a backfill, and every change in commit order. Its only I/O is to spill those.
 * Thread: the sink runner's. */
#pragma once

#include "checkpoint/gate.h"
#include "engine/queue/memory_budget.h"
#include "engine/sink/held_records.h"
#include "engine/sink/piece_encoder.h"

/* All that it points to outlives the admission. */
typedef struct sl_admission_setup {
    sl_checkpoint *checkpoint;
    sl_budget *budget;
    size_t batch_bytes;       /* About how much is released at once. */
    sl_piece_encoder *pieces; /* For remainders that must be held. */

    bool has_commit_order;
    sl_spill_setup spill;                  /* Needed only then. */
    const sl_format_config *format_config; /* If not NULL, it is asked to show transactions. */
} sl_admission_setup;

typedef struct sl_admission {
    sl_admission_setup setup;

    sl_gate *gate;
    sl_time read_through; /* As in the last batch. */
    sl_time due_through;  /* Held records up to this time wait no longer. */
    sl_held_records held;
    size_t charged_bytes;

    /* Reused from batch to batch. */
    SL_VECTOR(bool) is_new;
    SL_VECTOR(sl_fate) fates;
    sl_record_batch *released;
} sl_admission;

sl_admission sl_admission_make(sl_admission_setup setup);
/* After a failure, this is all that it is good for. */
void sl_admission_free(sl_admission *admission);

/* Applies the batch's events, and leaves in `records`, the sink's list, those to be written. No
 * records may be due. */
SL_MUST_USE sl_status sl_admission_sift(sl_admission *admission, const sl_record_batch *batch,
                                        sl_encoded_list *records, sl_error *err);

/* May change the batch's one list. */
typedef sl_status sl_admission_writer(void *context, sl_record_batch *batch, sl_error *err);
/* After each batch, and again while records are due: has held records written that no longer wait.
 * In commit order it stops after about a batch, where the commit time changes. */
SL_MUST_USE sl_status sl_admission_release(sl_admission *admission, sl_admission_writer *write,
                                           void *context, sl_error *err);

static inline bool sl_admission_has_due(const sl_admission *admission) {
    sl_time first = sl_held_records_first_time(&admission->held);
    return first != SL_TIME_MAX && first <= admission->due_through;
}

/* Before a commit: makes the checkpoint cover all that has been released. */
SL_MUST_USE sl_status sl_admission_catch_up(sl_admission *admission, sl_error *err);
