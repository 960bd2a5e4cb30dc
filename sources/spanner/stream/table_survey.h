/* A stream's tables, and whether its role may read all that the stream sends of them. These have
 * the signatures of sl_source_type and sl_copy_ops. Thread: the task's. */
#pragma once

#include "spanner/stream/opened_stream.h"

SL_MUST_USE sl_status sl_stream_list_tables(sl_source *stream, sl_table_list *tables,
                                            sl_error *err);
SL_MUST_USE sl_status sl_stream_survey(sl_source *stream, sl_time time, sl_table_survey *survey,
                                       sl_error *err);
SL_MUST_USE sl_status sl_stream_check_table(sl_source *stream, const sl_table_info *table,
                                            sl_error *err);

/* For a first snapshot: warns if it may lack tables that no check can find. */
SL_MUST_USE sl_status sl_stream_warn_of_unseen_tables(sl_source *stream, sl_error *err);
