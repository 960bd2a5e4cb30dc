/* During a snapshot, leaves out the changes of rows that a sink has yet to be sent. Such a row
 * will be read at a later time, and so include them. No I/O. Thread: one user at a time. */
#pragma once

#include "checkpoint/copies.h"
#include "model/change.h"

/* Holds memory that is reused from record to record. A zeroed one is ready. */
typedef struct sl_snapshot_filter {
    sl_change_record record;
    SL_VECTOR(sl_mod) mods;
    sl_buffer bound, scratch;
} sl_snapshot_filter;

/* Gives `record` itself if the sink takes all of it, and NULL if none. Otherwise gives a copy in
 * which the other mods are left out, valid until the next call. */
const sl_change_record *sl_snapshot_filter_apply(sl_snapshot_filter *filter,
                                                 const sl_table_copy *copy,
                                                 const sl_change_record *record);
void sl_snapshot_filter_free(sl_snapshot_filter *filter);
