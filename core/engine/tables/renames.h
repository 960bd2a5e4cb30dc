/* A stream follows a table through a rename, and a sink's settings do not. The catalogue does not
 * say that a table was renamed, so this goes by when tables came and went, and by their columns. No
 * I/O. Thread: any. */
#pragma once

#include "checkpoint/known_tables.h"
#include "config/config.h"

/* Fails if `table` may be the new or former name of another, which the sink treats differently. */
SL_MUST_USE sl_status sl_sink_check_rename(const sl_sink_config *whole_sink,
                                           const sl_known_tables *known,
                                           const sl_known_table *table, sl_error *err);
