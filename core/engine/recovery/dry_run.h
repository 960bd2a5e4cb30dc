/* Tries what starting a connector would do, and writes nothing. Thread: any. */
#pragma once

#include "config/config.h"
#include "state/store.h"

/* One finding. `status` is SL_OK for something that works. */
typedef void sl_dry_run_reporter(void *context, sl_status status, const char *text);

/* Goes on past a failure where it can. False if there was any. */
bool sl_dry_run_connector(const sl_connector_config *config, sl_store *store,
                          sl_dry_run_reporter *report, void *context);
