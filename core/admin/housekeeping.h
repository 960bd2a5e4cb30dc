/* What the admin does between requests, which a worker in a cluster needs even with the API off.
 * That includes notices: orders that one worker puts in the store, and every worker carries out
 * once. */
#pragma once

#include "admin/admin.h"

/* Reports this worker's tasks to the cluster, carries out new notices, and samples the lag.
 * Thread: main, after sl_worker_poll. */
void sl_housekeeping_poll(sl_admin *admin);

/* Clears the connector's list of topics here, and posts a notice. Thread: any, as is the next. */
SL_MUST_USE sl_status sl_housekeeping_reset_topics(sl_admin *admin, const char *connector,
                                                   sl_error *err);
/* Posts a notice of a log level that has been set here. */
SL_MUST_USE sl_status sl_housekeeping_spread_level(sl_admin *admin, const char *logger,
                                                   const char *level, sl_error *err);
