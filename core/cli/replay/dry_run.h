/* Checks a replay that has no state yet against its source and sinks, so that a mistake leaves
 * nothing behind. Writes nothing, and fences nobody. Thread: any. It blocks. */
#pragma once

#include "cli/replay/plan.h"
#include "state/store.h"

/* `store` is the replay's own. *has_begun says whether a sink has kept a position for this very
 * replay, as one may have after the store was lost. An error names the flag at fault, if any. */
SL_MUST_USE sl_status sl_replay_dry_run(const sl_replay_plan *plan, sl_store *store,
                                        bool *has_begun, sl_setting_error *err);
