/* Decides which of a batch's records one sink is to be written now, and moves its checkpoint past
 * them. It skips those that the sink already has, and during a backfill holds back those that must
 * wait for the gate. No I/O. Thread: the sink runner's. */
#pragma once

#include "checkpoint/gate.h"
#include "engine/queue/memory_budget.h"
#include "engine/sink/held_records.h"

typedef struct sl_admission {
    sl_checkpoint *checkpoint;
    sl_budget *budget;

    sl_gate *gate;
    sl_time released; /* The gate's time, as far as `held` has been released. */
    sl_held_records held;
    size_t charged_bytes;

    /* Reused from batch to batch. */
    SL_VECTOR(bool) is_new;
    SL_VECTOR(sl_fate) fates;
} sl_admission;

/* The arguments must outlive it. */
sl_admission sl_admission_make(sl_checkpoint *checkpoint, sl_budget *budget);
void sl_admission_free(sl_admission *admission);

/* Applies the batch's events, and leaves in `records`, the sink's list, those to be written. */
SL_MUST_USE sl_status sl_admission_sift(sl_admission *admission, const sl_record_batch *batch,
                                        sl_encoded_list *records, sl_error *err);
/* If the checkpoint's gate has risen, has the records written that no longer wait for it. */
SL_MUST_USE sl_status sl_admission_release(sl_admission *admission, sl_held_records_writer *write,
                                           void *context, sl_error *err);
