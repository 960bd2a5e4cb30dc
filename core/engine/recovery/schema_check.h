/* Tries a sink's format on the source's tables, before anything is read. Thread: the task's. */
#pragma once

#include "engine/reader/batch_builder.h"

/* Is shown each table that a sink takes, as the sink would write it. */
typedef void sl_table_plan_viewer(void *context, const sl_sink_config *sink,
                                  const sl_table_plan *table_plan);

/* Fails if a sink's settings cannot apply to one of the tables. `view` may be NULL. The schemas
 * that it is shown outlive the call only if the setup has a cache for them. */
SL_MUST_USE sl_status sl_schema_check_tables(sl_batch_builder_setup setup,
                                             const sl_sink_config *sink,
                                             const sl_table_list *tables,
                                             sl_table_plan_viewer *view, void *context,
                                             sl_error *err);
