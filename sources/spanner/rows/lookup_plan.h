/* One read of all of a record's rows, and how the rows that come back fit its mods. No I/O.
 * Thread: one user for a planner and its plans. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/protobuf.h"
#include "spanner/rows/lacking_columns.h"

/* What the plans of one thread share. Start with a zeroed one. */
typedef struct sl_lookup_planner {
    sl_lacking_cache cache;
    sl_buffer object, key, scratch;
} sl_lookup_planner;

void sl_lookup_planner_free(sl_lookup_planner *planner);

typedef struct sl_lookup_plan {
    sl_lookup_planner *planner;
    bool is_second; /* It is for each mod's looked_up_after. */

    sl_lacking_columns *columns; /* NULL until the plan is made. */
    sl_time read_time;
    sl_map mods_by_key;
    SL_VECTOR(sl_buffer) found; /* For each mod, a JSON object; empty until its row has come. */
    size_t bytes;               /* That those take. */
} sl_lookup_plan;

/* Fills a plan that is zeroed but for its first two members, and which borrows the record. The
 * caller frees it, on failure too. */
SL_MUST_USE sl_status sl_lookup_plan_make(sl_lookup_plan *plan, const sl_change_record *record,
                                          sl_error *err);
void sl_lookup_plan_free(sl_lookup_plan *plan);

/* Takes a row with the plan's columns, in any order and any number of times. */
SL_MUST_USE sl_status sl_lookup_plan_take(sl_lookup_plan *plan, sl_wire row, sl_error *err);
/* Points each mod's looked_up, or the second, into the plan. Fails if a row has not come. */
SL_MUST_USE sl_status sl_lookup_plan_finish(const sl_lookup_plan *plan, sl_mod *mods,
                                            sl_error *err);
