/* Each connector's status as JSON, merged from the reports of its tasks on all workers.
 * Owns: the caller, every result. Thread: any. */
#pragma once

#include "admin/admin.h"

/* An array with the connector of this name, or with NULL all. */
json_t *sl_overview(const sl_admin *admin, const char *name);
/* This worker's part: an array of task reports. */
json_t *sl_overview_own_tasks(const sl_admin *admin, const char *name);

/* One connector, from an array of any tasks' reports, where a later one replaces an earlier.
 * `trouble` says why the cluster cannot work, or is NULL. No I/O. */
json_t *sl_overview_merge(const sl_listing *connector, const json_t *reports, const char *trouble);
