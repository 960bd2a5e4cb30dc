/* A chunk is one read of part of a table, at one time, for a snapshot or a backfill.
 * checkpoint/copier.h decides which to make. Thread: the reader's from when it is handed over until
 * it is returned; otherwise the task's. */
#pragma once

#include "base/text/timestamp.h"
#include "model/key_order.h"

/* These numbers are stored. */
typedef enum sl_copy_kind {
    SL_COPY_SNAPSHOT = 0, /* A row comes before any of its changes. */
    SL_COPY_BACKFILL = 1, /* A row comes between its changes, at its time. */
    SL_COPY_REPAIR = 2,   /* A backfill of single keys, with a DELETE for each that has no row. */
} sl_copy_kind;

typedef enum sl_chunk_outcome {
    SL_CHUNK_READ,       /* As far as range.after says. */
    SL_CHUNK_UNREADABLE, /* The rest cannot be read at this time, and may be at a later one. */
    SL_CHUNK_NO_TABLE,   /* The stream did not have the table at this time. */
} sl_chunk_outcome;

typedef struct sl_chunk {
    const char *table;
    const sl_key_order *order;
    sl_copy_kind kind;
    uint32_t sinks; /* A bit for each that may lack its rows. */
    sl_time time;
    sl_time deadline; /* By the source's clock. It is then returned, once it has got anywhere. */
    /* If not 0, the chunk gives no rows. It only finds where to cut its range after this many. */
    int64_t rows_to_cut;
    /* How many columns a check of the grants found, or 0. Fewer means that one was lost since. */
    size_t granted_columns;

    /* The reader sets the rest, and raises range.after past each row that it gives. */
    sl_key_range range;
    sl_buffer cut; /* Stays empty if the range has fewer rows. */
    uint64_t rows;
    sl_chunk_outcome outcome;
    char *obstacle; /* Why it was unreadable, if that is worth showing. Owned. */

    bool is_returned; /* Its rows are queued. Guarded by the read state's lock. */
} sl_chunk;

/* Some rows of a table that a sink has yet to be sent. Owns its members. */
typedef struct sl_unread_rows {
    char *table;
    sl_key_range range;
} sl_unread_rows;

typedef SL_VECTOR(sl_unread_rows) sl_unread_list;
