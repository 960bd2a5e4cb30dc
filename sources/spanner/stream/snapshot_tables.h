/* Which tables a snapshot copies. A database role can read a stream with no privilege on its
 * tables, and INFORMATION_SCHEMA then leaves them out, so what it shows has to be proven whole.
 * Thread: the task's. */
#pragma once

#include "spanner/stream/opened_stream.h"

/* Adds the names of the tables that the stream watches at `time` and that some sink takes, and
 * warns where those may not be all. Fails as sl_snapshot_check_tables does. */
SL_MUST_USE sl_status sl_snapshot_choose_tables(sl_source *stream, sl_time time,
                                                sl_string_list *names, sl_error *err);
/* Fails if any of what is watched in those tables cannot be seen, or `time` is past version
 * retention. */
SL_MUST_USE sl_status sl_snapshot_check_tables(sl_source *stream, sl_time time, sl_error *err);
