/* Checks the table and column names in a sink's settings against the tables that are known. A name
 * that has never matched is likely a typing error. No I/O but the log. Thread: any. */
#pragma once

#include "checkpoint/known_tables.h"
#include "config/config.h"

/* Whether the sink's settings name any table or column. */
bool sl_sink_has_names(const sl_sink_config *sink);

/* Fails on an entry that holds something back and has never matched, and warns of any other that
 * has not. An entry that is marked for the future passes. */
SL_MUST_USE sl_status sl_sink_check_names(const sl_sink_config *sink, const sl_known_tables *known,
                                          const sl_log_scope *log, sl_error *err);

/* Whether the sink gets any changes of a table as the catalogue lists it. */
bool sl_sink_gets_table(const sl_sink_config *sink, const sl_table_info *table);
/* Whether it gets any of a known table's changes; and that column's values, unmasked. */
bool sl_sink_shows_table(const sl_sink_config *sink, const sl_known_table *table);
bool sl_sink_shows_column(const sl_sink_config *sink, const sl_known_table *table,
                          const char *column);
/* Whether it hashes a key column of any table. */
bool sl_sink_hashes_a_key(const sl_sink_config *sink, const sl_known_tables *known);
