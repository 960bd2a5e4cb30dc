/* One sink's records that wait behind its gate (checkpoint/gate.h), to be taken in the order of
 * their ids. They are copies, so that the queue can go on. They are kept in groups: records that
 * follow each other in that order, being of one change record.
 *
 * It is an external merge sort. When the groups take too much memory, all are written to disk as
 * one sorted run, of which only a description of the first group stays in memory. Each group on
 * disk carries that of the next. Thread: one user at a time. */
#pragma once

#include "engine/queue/batch.h"
#include "engine/sink/spill_file.h"

typedef struct sl_held_group sl_held_group;

typedef struct sl_held_entry {
    sl_time time;
    sl_held_group *group;
} sl_held_entry;

typedef SL_VECTOR(sl_held_entry) sl_held_entries;

/* Start with sl_held_records_make. After a failure, it is good only for freeing. */
typedef struct sl_held_records {
    sl_held_entries heap; /* The groups in memory, and the first of each run. The least first. */
    size_t memory_bytes, spilled_bytes;
    sl_spill_file spill;
    sl_transaction_place next_place; /* In the transaction that is being taken. */

    sl_held_group *last_taken;
    /* Reused from group to group. */
    sl_encoded_list scratch_records;
    sl_buffer scratch_bytes;
} sl_held_records;

sl_held_records sl_held_records_make(sl_spill_setup spill);
void sl_held_records_free(sl_held_records *held);

/* Adds the records of one progress event, whose extents are within `bytes`. Spills whenever it
 * takes more than `memory_limit`. */
SL_MUST_USE sl_status sl_held_records_add(sl_held_records *held, const char *bytes,
                                          const sl_encoded *records, size_t count,
                                          size_t memory_limit, sl_error *err);

/* The commit time of the next record; SL_TIME_MAX if there is none. */
static inline sl_time sl_held_records_first_time(const sl_held_records *held) {
    return held->heap.count > 0 ? held->heap.items[0].time : SL_TIME_MAX;
}

/* Records, each with its place in its transaction, whose extents are within `bytes`. */
typedef struct sl_taken_group {
    const sl_encoded *records;
    size_t count;
    const char *bytes;
} sl_taken_group;

/* Takes the next group. There must be one, and no more records of its commit time may be added. The
 * result is valid until the next call. */
SL_MUST_USE sl_status sl_held_records_take(sl_held_records *held, sl_taken_group *taken,
                                           sl_error *err);
