/* What to read from a table to complete a record, and how the rows that come back fit its mods.
 * No I/O. Thread: one user per plan. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/protobuf.h"
#include "model/change.h"

/* One read of all of a record's rows. */
typedef struct sl_lookup_plan {
    bool is_second;
    sl_time read_time;
    sl_columns keys;               /* In the primary key's order. */
    SL_VECTOR(const char *) names; /* To read: the keys, then what the record lacks. */

    sl_map mods_by_key;
    SL_VECTOR(sl_buffer) found; /* For each mod, a JSON object; empty until its row has come. */
    size_t bytes;               /* That those take. */
    sl_buffer object, key, scratch;
} sl_lookup_plan;

/* Whether a record that has its table_columns may lack any value of its rows. */
bool sl_lookup_is_needed(const sl_change_record *record);

/* Whether it takes a second plan, for each mod's looked_up_after. */
bool sl_lookup_needs_two(const sl_change_record *record);

/* Fills a plan that is zeroed but for is_second, and which borrows the record. The caller frees it,
 * on failure too. */
SL_MUST_USE sl_status sl_lookup_plan_make(sl_lookup_plan *plan, const sl_change_record *record,
                                          sl_error *err);
void sl_lookup_plan_free(sl_lookup_plan *plan);

/* Whether a reply's ResultSetMetadata has the types that the record and its table_columns say. */
bool sl_lookup_plan_fits(const sl_change_record *record, sl_bytes metadata);
/* Takes a row with the plan's columns, in any order and any number of times. */
SL_MUST_USE sl_status sl_lookup_plan_take(sl_lookup_plan *plan, sl_wire row, sl_error *err);
/* Points each mod's looked_up, or the second, into the plan. Fails if a row has not come. */
SL_MUST_USE sl_status sl_lookup_plan_finish(const sl_lookup_plan *plan, sl_mod *mods,
                                            sl_error *err);
