/* How far a partition has been read: every record before a time, and some of those at it.
 *
 * Records that share a commit time may come in another order when asked for again, so they are
 * remembered by identity, not counted.
 *
 * A scan is a partition that reads a query's rows. Its place is a cursor, which sorts bytewise and
 * is never empty, with the rows passed at that cursor. Its time only tells how fresh it is. Thread:
 * one user at a time. */
#pragma once

#include "base/text/timestamp.h"

/* A 128-bit hash. Never all zeros. */
typedef struct sl_identity {
    uint64_t low, high;
} sl_identity;

/* {.time = t} is the position before the first record at t. */
typedef struct sl_position {
    sl_time time;
    /* Those passed at `time`, or at `cursor`, in the order that they were. So until the position
     * moves on, it only grows at the end. The same block holds a hash table of them. */
    sl_identity *passed;
    size_t count, capacity;
    sl_buffer cursor; /* A scan's. */
} sl_position;

typedef SL_VECTOR(sl_position) sl_positions;

static inline bool sl_position_is_scan(const sl_position *position) {
    return position->cursor.size > 0;
}

bool sl_position_covers(const sl_position *position, sl_time time, sl_identity identity);
/* Moves past a record. False if it was already covered. */
bool sl_position_pass(sl_position *position, sl_time time, sl_identity identity);
/* Moves to the start of `time`. False if the position is already there or further. */
bool sl_position_reach(sl_position *position, sl_time time);
/* Moves a scan past a row. False if it was already covered. A row that shares its cursor with no
 * other may have an identity of all zeros. */
bool sl_position_pass_row(sl_position *position, sl_bytes cursor, sl_identity identity);
/* Adds to those passed where it is. False if that one is there already. */
bool sl_position_add(sl_position *position, sl_identity identity);
/* Moves back, if need be, to cover only what `other` covers too. */
void sl_position_meet(sl_position *position, const sl_position *other);
/* Moves on, if need be, to cover what `other` covers too. */
void sl_position_join(sl_position *position, const sl_position *other);

sl_position sl_position_copy(const sl_position *position);
void sl_position_free(sl_position *position);
