/* Checks a connector's sinks against its open source, before anything is read.
 * Thread: the task's. */
#pragma once

#include "engine/reader/batch_builder.h"

/* For sl_source_setup's `sink_needing_all`. Owns: the caller. */
char *sl_schema_check_find_sink_needing_all(const sl_connector_config *config);

/* Fails if a sink needs more of each row than the source sends now, or hides what ids would show.
 * Warns of settings that cannot have their full effect. */
SL_MUST_USE sl_status sl_schema_check_source(const sl_connector_config *config,
                                             const sl_sink_config *sink,
                                             const sl_source_facts *source, sl_error *err);

/* Fails on a name in a sink's settings that has never matched, or whose table may have been
 * renamed. */
SL_MUST_USE sl_status sl_schema_check_names(const sl_connector_config *config,
                                            const sl_sink_config *sink,
                                            const sl_known_tables *known, sl_error *err);

/* Is shown each table that a sink takes, as the sink would write it. */
typedef void sl_table_plan_viewer(void *context, const sl_sink_config *sink,
                                  const sl_table_plan *table_plan);

/* Fails if a sink's settings cannot apply to one of the tables. `view` may be NULL. */
SL_MUST_USE sl_status sl_schema_check_tables(sl_batch_builder_setup setup,
                                             const sl_sink_config *sink,
                                             const sl_table_list *tables,
                                             sl_table_plan_viewer *view, void *context,
                                             sl_error *err);
