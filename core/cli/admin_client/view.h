/* Formats the admin API's replies for people. A `status` is the reply of /spanline/status. A member
 * that is absent, or of another type, shows as unknown. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "cli/terminal/printout.h"

/* A table with a row for each connector, worst first, and then what is wrong. */
void sl_view_list(sl_printout *out, const json_t *status);
/* All that is known of one connector. */
void sl_view_connector(sl_printout *out, const json_t *connector);
/* The worker, the worst problems, the list, then each connector's sinks and slowest partitions. */
void sl_view_top(sl_printout *out, const json_t *status);
/* The `request` and the `sinks` of the reply of /spanline/connectors/{}/backfill. */
void sl_view_backfill_request(sl_printout *out, const char *connector, const json_t *request);
void sl_view_backfill_result(sl_printout *out, const json_t *sinks);
/* The reply of /connectors/{}/offsets. */
void sl_view_offsets(sl_printout *out, const json_t *reply);
/* The reply of /spanline/connectors/{}/preview. */
void sl_view_preview(sl_printout *out, const char *connector, const json_t *preview);
