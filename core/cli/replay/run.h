/* Runs a replay's one connector, with no admin API, registry or cluster around it.
 * Thread: main, after sl_process_prepare and sl_services_start. */
#pragma once

#include "cli/replay/plan.h"
#include "engine/status/metrics.h"
#include "state/store.h"

/* Until it is complete, has failed and logged why, or is stopped by SIGTERM or SIGINT. True if it
 * is complete. Exits the process if a sink will not stop. */
bool sl_replay_run(const sl_replay_plan *plan, sl_store *store, sl_metrics *metrics);
