/* The step of a startup that begins, moves on and ends snapshots and backfills
 * (checkpoint/copies.h). It changes only the chosen checkpoints, which must then be stored whole.
 *
 * No other task may be running, so a connector with several does this as it rescales. A run that
 * finds that something is due ends itself, so that the next can plan. Thread: task 0's. */
#pragma once

#include "engine/recovery/startup.h"

/* Whether the connector has snapshots and backfills at all. */
bool sl_connector_copies_tables(const sl_connector_config *config);

/* With the startup's source open. `sinks` has the configured sinks first, each with a checkpoint.
 */
SL_MUST_USE sl_status sl_copy_planning_run(const sl_startup *startup, sl_resume_sinks *sinks,
                                           sl_error *err);

/* A running copy of a table that the sink no longer takes, which planning removes; or NULL. */
const sl_table_copy *sl_find_unwanted_copy(const sl_sink_config *sink, const sl_copies *copies);

/* How much longer a snapshot's rows should be read at `time`; 0 or less if that is due to move. */
sl_time sl_snapshot_time_left(const sl_connector_config *config, const sl_source *source,
                              sl_time time);
