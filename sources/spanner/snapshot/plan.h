/* How a snapshot is cut into scans. No I/O. Thread: any.
 *
 * Each table begins with a chunk splitter, which reads keys alone. It ends with two children: a
 * range of the rows that it has passed, and the next chunk splitter. At one timestamp that always
 * comes out the same, so a sink that is behind gets the same scans again. It needs no arithmetic
 * on keys, so it cuts any primary key evenly.
 *
 * A scan's cursor is the number of rows before it in the table, then the last of their keys. Scans
 * begin just before the snapshot's time, each generation a nanosecond after the last: so the low
 * watermark rises and finished ones are dropped, as with partitions. */
#pragma once

#include "model/source.h"

/* What a token says. */
typedef struct sl_snapshot_part {
    sl_time time; /* The snapshot's. */
    int64_t generation;
    int64_t end_row;   /* Where a range ends. 0 for a chunk splitter. */
    const char *table; /* Points into the token. */
} sl_snapshot_part;

SL_MUST_USE bool sl_snapshot_part_parse(const char *token, sl_snapshot_part *part);

typedef struct sl_snapshot_cursor {
    int64_t rows;
    sl_bytes key; /* Empty before the first row. */
} sl_snapshot_cursor;

void sl_snapshot_cursor_add(sl_buffer *out, sl_snapshot_cursor cursor);
SL_MUST_USE bool sl_snapshot_cursor_parse(sl_bytes bytes, sl_snapshot_cursor *cursor);

/* A snapshot at `time` of no tables yet, and the stream after it. */
sl_beginning sl_snapshot_begin(sl_time time);
void sl_snapshot_add_table(sl_beginning *beginning, const char *table);

/* The rows that a chunk splitter passes. Few at first, so that a small table is read in parallel
 * too. */
int64_t sl_snapshot_splitter_rows(sl_snapshot_part splitter);
/* Adds the children of a chunk splitter that went from `first` to `last`. */
void sl_snapshot_add_children(sl_children *children, sl_snapshot_part splitter,
                              sl_snapshot_cursor first, sl_snapshot_cursor last);
