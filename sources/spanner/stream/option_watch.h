/* Follows the options of an opened stream, which can be altered at any time, and refuses those that
 * would make a copy of the tables drift. It keeps stream->latest. Thread: the task's. */
#pragma once

#include "spanner/stream/opened_stream.h"

/* Starts from stream->info. */
SL_MUST_USE sl_status sl_option_watch_begin(sl_source *stream, sl_error *err);
/* Reads the options again every 15 heartbeats, and at least once a minute. Does not wait for them.
 */
SL_MUST_USE sl_status sl_option_watch_maintain(sl_source *stream, sl_error *err);
/* Brings the retention up to date for an error's message, if Spanner answers. May block. */
void sl_option_watch_read_now(sl_source *stream);
