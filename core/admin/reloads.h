/* How the reloads of the configuration file have fared. Thread: any. */
#pragma once

#include "admin/admin.h"

/* `error` is NULL for one that succeeded. */
void sl_reloads_note(sl_admin *admin, const char *error);
/* If this worker's last reload failed, adds that to an array of reports. Such a report has no name,
 * and so passes for no task's. */
void sl_reloads_add_report(sl_admin *admin, json_t *reports);
/* An array with the failure of each worker whose last reload failed. Owns: the caller. */
json_t *sl_reloads_failed(sl_admin *admin);
/* Call it before a connector is started on request. If the connector is the file's, and the file
 * has been edited, this reloads it. */
void sl_reloads_take_up_edits(sl_admin *admin, const char *connector);
