/* Lays out the admin API's replies. A `status` is that of /spanline/status, and a `detail` is one
 * of its connectors. A member that is absent, or of another type, shows as unknown.
 * No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "cli/terminal/text_table.h"

/* A table with a row for each connector. */
void sl_view_list(sl_page *page, const json_t *status);
/* All that is known of one connector. */
void sl_view_detail(sl_page *page, const json_t *detail);
/* The worker, the list, then each connector's sinks and slowest partitions, troubled ones first. */
void sl_view_top(sl_page *page, const json_t *status);
/* The reply of /connectors/{}/offsets. */
void sl_view_offsets(sl_page *page, const json_t *reply);
/* The reply of /spanline/connectors/{}/preview. */
void sl_view_preview(sl_page *page, const char *connector, const json_t *preview);
