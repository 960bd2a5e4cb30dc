/* One sink's records that wait behind its gate (checkpoint/gate.h), in the order that they came.
 * They are copies, so that the queue can go on. No I/O. Thread: one user at a time. */
#pragma once

#include "engine/queue/batch.h"

/* A zeroed one is empty. */
typedef struct sl_held_records {
    /* Small batches, each with one list, so that a release writes no more at once than usual. */
    SL_VECTOR(sl_record_batch *) batches;
    size_t bytes; /* The memory that they take. */
} sl_held_records;

void sl_held_records_add(sl_held_records *held, const sl_record_batch *batch,
                         const sl_encoded *record);

/* May change the batch's one list. */
typedef sl_status sl_held_records_writer(void *context, sl_record_batch *batch, sl_error *err);
/* Has those that were committed up to `time` written, in order, and forgets them. After a failure,
 * it is good only for freeing. */
SL_MUST_USE sl_status sl_held_records_release(sl_held_records *held, sl_time time,
                                              sl_held_records_writer *write, void *context,
                                              sl_error *err);
void sl_held_records_free(sl_held_records *held);
