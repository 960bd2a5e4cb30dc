/* Holds the table and column names in a sink's settings against the tables that are known. A name
 * that has never matched is likely a typing error. A name that has stopped matching may belong to a
 * renamed table, which its settings no longer reach. No I/O. Thread: any. */
#pragma once

#include "engine/config.h"
#include "engine/known_tables.h"

/* Whether the sink's settings name any table or column. */
bool sl_sink_has_names(const sl_sink_config *sink);

/* Fails on an entry that holds something back and has never matched, and warns of any other that
 * has not. An entry that is marked for the future passes. */
SL_MUST_USE sl_status sl_sink_check_names(const sl_sink_config *sink, const sl_known_tables *known,
                                          const sl_log_scope *log, sl_error *err);

/* Fails if `table` may be the new or former name of another, which the sink treats differently. */
SL_MUST_USE sl_status sl_sink_check_rename(const sl_sink_config *sink, const sl_known_tables *known,
                                           const sl_known_table *table, sl_error *err);

/* Whether the sink gets any of the table's changes; and that column's values, unmasked. */
bool sl_sink_shows_table(const sl_sink_config *sink, const sl_known_table *table);
bool sl_sink_shows_column(const sl_sink_config *sink, const sl_known_table *table,
                          const char *column);
/* Whether it hashes a key column of any table. */
bool sl_sink_hashes_a_key(const sl_sink_config *sink, const sl_known_tables *known);
