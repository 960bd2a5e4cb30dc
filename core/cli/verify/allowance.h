/* Which differences a stream's or a sink's settings cause by design. No I/O. Thread: any. */
#pragma once

#include "cli/verify/comparison.h"
#include "config/config.h"

/* For one table. Each text names a setting, or is NULL. */
typedef struct sl_allowance {
    const char *omitting[3]; /* What leaves out some of its changes, by sl_operation. */
    const char *omitting_transactions;
    sl_strings update_columns; /* The sink's, if they speak of the table. */
} sl_allowance;

/* It borrows from the sink, and from the source's static texts. */
sl_allowance sl_allowance_make(const sl_sink_config *sink, const sl_table_version *table);

/* Whether it would excuse rows that are missing, extra and unequal alike, so that no copy could
 * fail. */
static inline bool sl_allowance_excuses_all(const sl_allowance *allowance) {
    return allowance->omitting[SL_INSERT] != NULL && allowance->omitting[SL_DELETE] != NULL;
}

/* The setting that excuses a missing or an extra row, or NULL. */
const char *sl_allowance_for_row(const sl_allowance *allowance, sl_difference_kind kind);
/* The setting that excuses a column's wrong cell `found`, or NULL. */
const char *sl_allowance_for_cell(const sl_allowance *allowance, const char *table,
                                  const sl_column *column, uint64_t found);
