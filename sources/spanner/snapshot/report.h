/* Tells the log how far a snapshot is, from the scans that are left. Thread: one user at a time. */
#pragma once

#include "base/map.h"
#include "model/source.h"

/* Start with {.log = ...}. */
typedef struct sl_snapshot_report {
    sl_log_scope log;
    sl_map tables; /* Those that were unfinished at the last update. */
    int64_t next_report_ms;
} sl_snapshot_report;

void sl_snapshot_report_update(sl_snapshot_report *report, const sl_assigned_partition *scans,
                               size_t count, int64_t now_ms);
void sl_snapshot_report_free(sl_snapshot_report *report);
