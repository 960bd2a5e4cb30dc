/* Hashed rows in a temporary file. The file has no name, so it cannot outlive the process. It is
 * made at the first row, in TMPDIR, or else /var/tmp, or else /tmp. Thread: one user at a time. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/text/timestamp.h"

/* What a cell may be in place of a value's hash. */
enum { SL_HASH_NULL = 0, SL_HASH_UNKNOWN = 1 };

typedef enum sl_row_kind {
    SL_ROW_EXPECTED, /* The source has it. The other kinds are the sink's. */
    SL_ROW_WHOLE,
    SL_ROW_PART,    /* Its unknown cells stay as they were. */
    SL_ROW_DELETED, /* This and the next have no cells. */
    SL_ROW_LATER,   /* A change after the time of the comparison, which may have replaced others. */
} sl_row_kind;

typedef struct sl_hashed_row {
    sl_row_kind kind;
    uint32_t table;
    uint32_t compacted_log; /* As in sl_delivered. */
    uint32_t cell_count;    /* The same in all of a table's rows that have cells. */
    bool is_foreign;        /* Its id shows that it is from another database or stream. */
    sl_time time;
    sl_bytes key;
    const uint64_t *cells;
} sl_hashed_row;

/* A zeroed one is empty. */
typedef struct sl_spill {
    FILE *file;
    char *file_buffer;
    uint64_t rows, bytes;
    sl_buffer last_read;
} sl_spill;

void sl_spill_free(sl_spill *spill);

/* Only before the first seek. */
SL_MUST_USE sl_status sl_spill_add(sl_spill *spill, const sl_hashed_row *row, sl_error *err);
/* To a value that `bytes` has had. */
SL_MUST_USE sl_status sl_spill_seek(sl_spill *spill, uint64_t offset, sl_error *err);
/* There must be another row. What it points to is valid until the next call. */
SL_MUST_USE sl_status sl_spill_read(sl_spill *spill, sl_hashed_row *row, sl_error *err);
