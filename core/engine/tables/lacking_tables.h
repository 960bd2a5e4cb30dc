/* Finds the tables that a sink has come to take, and whose earlier rows it lacks.
 * Thread: the task's. These may block. */
#pragma once

#include "checkpoint/copies.h"
#include "config/config.h"

/* All that it points to is borrowed. */
typedef struct sl_table_inquiry {
    const sl_connector_config *config;
    sl_source *source;
    const sl_table_survey *survey; /* The source's last. */
    /* If so, a table that cannot be read is an error. Otherwise it waits until it can be. */
    bool is_for_snapshot;
} sl_table_inquiry;

/* Whether the sink would be sent the table's rows. */
bool sl_sink_takes_rows(const sl_sink_config *sink, const sl_table_info *table);

/* Brings *taken up to date, and adds to *lacking. `since` is how far the sink has got under
 * settings that may have been narrower, or 0 if they have not changed since the last review. A
 * sink of events lacks tables only for its snapshot. Later it is warned of them in their place. */
SL_MUST_USE sl_status sl_lacking_tables_find(const sl_table_inquiry *inquiry,
                                             const sl_sink_config *sink, sl_time since,
                                             sl_taken_tables *taken, sl_string_list *lacking,
                                             sl_error *err);
/* For a connector that does not backfill by itself: says what is lacking, with the command. */
void sl_lacking_tables_warn(const sl_connector_config *config, const sl_sink_config *sink,
                            const sl_string_list *lacking);
