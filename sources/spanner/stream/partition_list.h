/* Which partitions a stream had at a time, as its initial query names them.
 * Thread: the task's. */
#pragma once

#include "model/source.h"

/* Whether a partition begins only once those that had its keys before have ended. With mutable key
 * ranges or placements, that is not so. */
bool sl_stream_orders_partitions(const sl_source *stream);

/* Only for a stream of which that is true. Adds each token at least once. */
SL_MUST_USE sl_status sl_stream_partitions_at(sl_source *stream, sl_time time,
                                              sl_string_list *tokens, sl_error *err);
