/* The steps that take a connector from its stored state to open sinks with a checkpoint each.
 * `spanline run` and `spanline check` share them. The steps that check settings against the
 * source's tables are in startup_review.h. Thread: the task's. */
#pragma once

#include "checkpoint/resume.h"
#include "engine/sink/sink_handle.h"
#include "engine/tables/table_guard.h"

/* Start with the first seven members, as far as they are needed, which must outlive it. It must not
 * be moved. */
typedef struct sl_startup {
    const sl_connector_config *config;
    sl_store *store;
    sl_task_events *task_events;
    sl_metrics *metrics;
    sl_time first_attempt; /* As in first_attempt.h; 0 for now. */
    bool must_replan;      /* The last run ended itself for the sake of copy_planning.h. */
    bool is_trial;         /* No run follows. */

    sl_saved saved;
    sl_bytes notes[SL_MAX_SINKS]; /* They point into `saved`. */
    sl_resume_sinks resume_sinks; /* The configured sinks first, in their order. */
    sl_sink_handle *sinks;        /* Ready to be opened or checked. */
    sl_source *source;
    char *sink_needing_all; /* For the source's setup. */
    sl_table_list tables;   /* The source's, as of `listed_at`. That is 0 if they are not known. */
    sl_time listed_at;
    sl_known_tables known; /* From every checkpoint that has been read. */
    sl_table_guard *guard; /* Guards `known`, once the tables have been reviewed. */
    bool is_first;

} sl_startup;

/* Fills `saved` and `resume_sinks`. */
SL_MUST_USE sl_status sl_startup_read_store(sl_startup *startup, sl_error *err);
/* Raises the task's epoch in a claimed store, reads the store, and makes `sinks`. */
SL_MUST_USE sl_status sl_startup_take_over(sl_startup *startup, sl_error *err);
/* Reads the store and makes the sinks, but first refuses a position in another source. Their
 * epoch is the stored one plus `epoch_step`. */
SL_MUST_USE sl_status sl_startup_load(sl_startup *startup, uint64_t epoch_step, sl_error *err);
SL_MUST_USE sl_status sl_startup_open_source(sl_startup *startup, sl_error *err);
/* After the sinks have been opened or checked: decodes what they have given back. */
SL_MUST_USE sl_status sl_startup_read_restored(sl_startup *startup, sl_error *err);
/* Gives each sink its checkpoint. Only if none of them has shown an earlier run is the source asked
 * for a first position. */
SL_MUST_USE sl_status sl_startup_choose(sl_startup *startup, sl_error *err);
/* For a first start, or one after a reset: gives these sinks the open source's first position. */
SL_MUST_USE sl_status sl_startup_begin(const sl_startup *startup, sl_resume_sinks *sinks,
                                       sl_error *err);
void sl_startup_log_copy(const sl_startup *startup, const sl_sink_checkpoints *resumed);
/* Adds all of a checkpoint's entries, with the known tables and under the seal that they call for.
 */
void sl_startup_encode(const sl_startup *startup, sl_checkpoint *checkpoint, sl_entries *entries);
/* Stores every sink's checkpoint in one commit, so that each lists only sinks that have one. */
SL_MUST_USE sl_status sl_startup_save(sl_startup *startup, sl_error *err);

/* A higher generation. It is at least the time, since a sink may keep one that the store has lost.
 */
uint64_t sl_generation_after(uint64_t generation);

/* For how much longer the open source keeps the changes there: 0 if they are gone, or SL_NEVER. */
int64_t sl_startup_retention_left_ms(const sl_startup *startup, sl_time low_watermark);

/* Closes the sinks and the source. */
void sl_startup_free(sl_startup *startup);
