/* When a connector that has no position yet first tried to start. That is what start = "now" means,
 * however long its source or sinks then take to open. The store keeps it among the definitions,
 * from a failed attempt until a position is stored. Thread: task 0's. These may block. */
#pragma once

#include "config/config.h"
#include "state/store.h"

/* By the wall clock. It is now, unless an earlier one is stored. */
SL_MUST_USE sl_status sl_first_attempt_find(const sl_connector_config *config, sl_store *store,
                                            sl_time *time, sl_error *err);
/* After a failed attempt. A failure of its own is only logged. */
void sl_first_attempt_remember(const sl_connector_config *config, sl_store *store, sl_time time);
/* Once a position is stored. */
SL_MUST_USE sl_status sl_first_attempt_forget(const sl_connector_config *config, sl_store *store,
                                              sl_error *err);
