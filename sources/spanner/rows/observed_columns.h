/* Tables' columns as the records that list them all have shown them. They stand in for the
 * catalogue at times past its version retention. A zeroed one is empty.
 * Thread: one user at a time. */
#pragma once

#include "base/map.h"
#include "model/change.h"

enum { SL_MAX_OBSERVED = 256 }; /* For one table. Further lists are not kept. */

typedef struct sl_observed_columns {
    sl_map by_table;
} sl_observed_columns;

/* The record lists all of its table's columns. What `defined` says of the key is kept with them. */
void sl_observed_columns_add(sl_observed_columns *observed, const sl_change_record *record,
                             sl_columns defined);
/* Those last seen at or before the record's time, or else first seen; none if the table never was.
 * Valid until the observed columns are freed. */
sl_columns sl_observed_columns_find(const sl_observed_columns *observed,
                                    const sl_change_record *record);
void sl_observed_columns_free(sl_observed_columns *observed);
