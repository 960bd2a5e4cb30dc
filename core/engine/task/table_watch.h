/* Keeps watch, during a run, for tables that a sink comes to take. Thread: task 0's. */
#pragma once

#include "engine/reader/collector.h"

typedef struct sl_table_watch sl_table_watch;

/* From each sink's checkpoint as the run begins. `shared` must outlive it. Owns: the caller. */
sl_table_watch *sl_table_watch_new(sl_collector_shared *shared,
                                   const sl_checkpoint *const *checkpoints);
/* Accepts NULL. */
void sl_table_watch_free(sl_table_watch *watch);

/* For a table that has gone. A review is then due, since it may have another name now. */
void sl_table_watch_forget(sl_table_watch *watch, const char *table);
/* Reads the catalogue if that is due, and so may block. True if a backfill should be planned. */
bool sl_table_watch_review(sl_table_watch *watch);
