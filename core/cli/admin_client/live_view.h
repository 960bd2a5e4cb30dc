/* The full-screen view of `spanline top`. Thread: main. */
#pragma once

#include "cli/admin_client/client.h"

/* Redraws the worker's status at each interval until the user quits. Gives the exit status. */
int sl_live_view_run(sl_admin_client *client, int64_t interval_ms);
