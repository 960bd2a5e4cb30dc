/* What the admin API does for backfills: it reports on them from the stored checkpoints, and turns
 * what a user asks for into a request (backfill_request.h). docs/reference/api.md has both shapes.
 * Thread: any. These block, and asking reads the source's catalogue. */
#pragma once

#include "config/config.h"
#include "state/store.h"

enum { SL_MAX_REPAIR_KEYS = 1000, SL_MAX_REPAIR_BYTES = 128 << 10 }; /* In one request. */

/* Of the latest snapshot or backfill. Owns: the caller. */
SL_MUST_USE sl_status sl_backfill_report(const sl_connector_config *config, sl_store *store,
                                         json_t **report, sl_error *err);

typedef struct sl_backfill_order {
    const json_t *asked; /* {"tables": [...], "sinks": [...]}, or with "keys". NULL cancels. */
    bool is_untimely;    /* Set if it was refused for what the connector is doing now. */
} sl_backfill_order;

/* Checks the order and stores its request, which the connector's next start takes up. */
SL_MUST_USE sl_status sl_backfill_ask(const sl_connector_config *config, sl_store *store,
                                      sl_backfill_order *order, sl_error *err);
