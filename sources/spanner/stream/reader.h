/* Reads partitions on one reader thread: it makes their queries and decodes their records.
 * These are the reader-thread functions of sl_source_type; model/source.h has their contract. */
#pragma once

#include "spanner/stream/opened_stream.h"

sl_reader *sl_stream_open_reader(sl_source *stream, sl_loop *loop);
sl_read *sl_stream_read(sl_reader *reader, const sl_assigned_partition *assignment,
                        sl_partition_output *output);
void sl_stream_resume(sl_read *read);
int64_t sl_stream_tick(sl_reader *reader, int64_t now_ms);
void sl_stream_close_reader(sl_reader *reader);
