/* Runs a replay as one task, with no admin API, registry or cluster around it.
 * Thread: main, after sl_process_prepare and sl_app_open. */
#pragma once

#include "cli/app/app.h"
#include "cli/replay/plan.h"

/* Plans the replay, or takes up one that has begun, and runs it until it is complete, has failed,
 * or is stopped by SIGTERM or SIGINT. `connector` is as for sl_find_connector. Prints a summary,
 * and gives the exit status. Exits the process if a sink will not stop. */
int sl_replay_run(sl_app *app, const char *connector, sl_replay_request request);
