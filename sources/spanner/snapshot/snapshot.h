/* Reads a stream's tables as they were at one time. snapshot/plan.h says how they are cut up.
 * Thread: as sl_source_type and sl_reader_ops say of the functions with these names. */
#pragma once

#include "spanner/rows/catalog_cache.h"
#include "spanner/scan/scanner.h"

typedef struct sl_snapshot sl_snapshot;

/* All that it points to outlives the snapshot. */
typedef struct sl_snapshot_setup {
    sl_spanner *client;
    sl_catalog_cache *catalog;
    sl_log_scope log;
    const char *capture_type;
    int32_t priority; /* Index into sl_spanner_priorities. */
    int64_t parallelism, silence_timeout_ms;
} sl_snapshot_setup;

sl_snapshot *sl_snapshot_new(sl_snapshot_setup setup);
/* Accepts NULL. */
void sl_snapshot_free(sl_snapshot *snapshot);

sl_reader *sl_snapshot_open_reader(sl_snapshot *snapshot, sl_loop *loop);
sl_read *sl_snapshot_read(sl_reader *reader, const sl_assigned_partition *assignment,
                          sl_partition_output *output);
/* Logs each table's progress now and then, and its end. */
void sl_snapshot_watch_scans(sl_snapshot *snapshot, const sl_assigned_partition *scans,
                             size_t count);

/* Says that the snapshot at `time` can no longer be read, and what to do. */
sl_status sl_snapshot_fail_too_old(sl_time time, sl_error *err);
