/* The steps of a startup that check the sinks' settings against the source's tables.
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Lists the open source's tables, tells each sink that has been made which of them it gets, and
 * checks that the source sends what the sinks need. */
SL_MUST_USE sl_status sl_startup_review_source(sl_startup *startup, sl_error *err);
/* Checks the sinks' settings against the listed tables and those that earlier runs have seen. */
SL_MUST_USE sl_status sl_startup_review_tables(sl_startup *startup, sl_error *err);

/* Whether what the connector sends, or whether it may run, depends on its known tables. */
bool sl_startup_needs_known_tables(const sl_connector_config *config);
