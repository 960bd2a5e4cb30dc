/* Finds the tables whose rows Spanner never deletes by itself. It blocks. Thread: the client's. */
#pragma once

#include "spanner/stream/opened_stream.h"

/* Adds those that had no row deletion policy at that time, and no cascade from a table that may
 * have had one. Adds none if the server does not know of such policies. */
SL_MUST_USE sl_status sl_stream_find_lasting_tables(sl_source *stream, sl_time time,
                                                    sl_string_list *names, sl_error *err);
