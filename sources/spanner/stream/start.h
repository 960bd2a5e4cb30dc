/* Where reading can begin. Spanner has no view for that, so times are tried with the initial query.
 * Thread: the task's. */
#pragma once

#include "spanner/stream/opened_stream.h"

SL_MUST_USE sl_status sl_stream_first_position(sl_source *stream, sl_time waited,
                                               sl_beginning *beginning, sl_error *err);
SL_MUST_USE sl_status sl_stream_check_position(sl_source *stream, sl_time time, sl_error *err);
sl_status sl_stream_earliest(sl_source *stream, sl_time *time, sl_error *err);
