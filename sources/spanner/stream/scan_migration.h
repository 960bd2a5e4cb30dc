/* Migrates a snapshot that a checkpoint of format 1 or 2 left half done. Those kept it as scans:
 *
 *     token    snapshot/TIME/GENERATION/END/TABLE
 *     cursor   the number of rows before it in the table, as 8 bytes big-endian, then the last key
 *
 * A scan ends after row number END of the table, or with 0 at the table's end.
 * Thread: the task's. */
#pragma once

#include "spanner/stream/opened_stream.h"

/* For sl_copy_ops. */
SL_MUST_USE sl_status sl_stream_translate_scans(sl_source *stream, const sl_table_survey *survey,
                                                const sl_children *scans, sl_unread_list *unread,
                                                sl_error *err);
