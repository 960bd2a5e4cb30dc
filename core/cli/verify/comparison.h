/* Compares a source's rows with what a sink's changes fold to, in bounded memory.
 *
 * A hash of its key sends each row to one of 64 buckets, which are temporary files. Each bucket's
 * changes are then folded in memory, into the last state of each key. If those states have the
 * count and the sum of hashes that the source's rows had, the bucket is equal. Only otherwise are
 * the source's rows read back and compared one by one. A bucket whose states outgrow the limit is
 * split into 64 more.
 *
 * Changes fold by commit time, column by column, so they may come in any order and more than once.
 * Only those of one row at one time must be in order. Within a compacted log the last to come wins,
 * as it does for a consumer. Thread: one user at a time. */
#pragma once

#include "cli/verify/spill.h"

typedef enum sl_difference_kind { SL_MISSING, SL_EXTRA, SL_UNEQUAL } sl_difference_kind;
enum { SL_DIFFERENCE_KINDS = 3 };

typedef struct sl_difference {
    sl_difference_kind kind;
    uint32_t table;
    sl_bytes key;
    bool has_later;                   /* The key's last row in a log is an SL_ROW_LATER. */
    bool is_foreign;                  /* An extra row's latest change is. */
    const uint64_t *expected, *found; /* The cells of an unequal row. */
} sl_difference;

/* A cell that the sink never got counts as NULL, which is what a new column holds. */
static inline bool sl_cells_agree(uint64_t a, uint64_t b) {
    return a == b || (a <= SL_HASH_UNKNOWN && b <= SL_HASH_UNKNOWN);
}

typedef struct sl_difference_visitor {
    void *context;
    sl_status (*difference)(void *context, const sl_difference *difference, sl_error *err);
    void (*progress)(void *context, int percent);
} sl_difference_visitor;

typedef struct sl_comparison sl_comparison;

/* `fold_bytes` limits the states of one bucket. Owns: the caller. */
sl_comparison *sl_comparison_new(size_t fold_bytes);
/* Accepts NULL in *pointer. */
void sl_comparison_free(sl_comparison **pointer);

/* All the rows of the kind SL_ROW_EXPECTED come first, each key once. */
SL_MUST_USE sl_status sl_comparison_add(sl_comparison *comparison, const sl_hashed_row *row,
                                        sl_error *err);
/* Visits each key that differs, in no useful order. Only sl_comparison_free may follow. */
SL_MUST_USE sl_status sl_comparison_finish(sl_comparison *comparison,
                                           const sl_difference_visitor *visitor, sl_error *err);
