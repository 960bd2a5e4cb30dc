/* Reads a stream's tables as they were at one time, one after another, in key order. It blocks.
 * Thread: the client's. */
#pragma once

#include "model/source.h"

/* As sl_source_type's read_tables. */
SL_MUST_USE sl_status sl_stream_read_tables(sl_source *stream, sl_time time,
                                            const sl_table_visitor *visitor, sl_error *err);
