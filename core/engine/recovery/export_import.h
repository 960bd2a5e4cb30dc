/* All that is stored for a connector, as JSON, to move it to another store. docs/guide/cluster.md
 * has the format. The connector must not be running in either. Thread: any. These block. */
#pragma once

#include <jansson.h>

#include "config/config.h"
#include "state/store.h"

/* Adds an item for each task. It fences each first, with its transactional sinks, since a worker
 * that seems gone may only be frozen; and it finishes what staged sinks have left. */
SL_MUST_USE sl_status sl_export_state(const sl_connector_config *config, sl_store *store,
                                      json_t *tasks, sl_error *err);
/* Replaces the position, under a generation that wins over anything from before. `claimed` has task
 * 0. */
SL_MUST_USE sl_status sl_import_state(const sl_connector_config *config, sl_store *claimed,
                                      const json_t *tasks, sl_error *err);
