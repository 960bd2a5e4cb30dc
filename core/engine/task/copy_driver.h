/* Runs a snapshot or backfill: it hands the copier's chunks to the readers, and raises the sinks'
 * gates. Thread: task 0's. */
#pragma once

#include "engine/task/table_watch.h"

typedef struct sl_copy_driver sl_copy_driver;

/* A zeroed one is at rest. */
typedef struct sl_copy_activity {
    bool is_active;
    bool awaits_stream; /* The stream has yet to pass the time that rows are to be read at. */
    char table[288];    /* The first that is unfinished. */
    char obstacle[640]; /* Why it cannot be read for now. */
} sl_copy_activity;

/* From each sink's checkpoint as the run begins. `shared` and `watch` must outlive it.
 * Owns: the caller. */
sl_copy_driver *sl_copy_driver_new(sl_collector_shared *shared, sl_table_watch *watch,
                                   const sl_checkpoint *const *checkpoints);
/* After the collectors are closed. Accepts NULL. */
void sl_copy_driver_free(sl_copy_driver *driver);

/* To be called after each task event. It blocks only to check grants (grant_check.h). */
void sl_copy_driver_step(sl_copy_driver *driver, sl_copy_activity *activity);
