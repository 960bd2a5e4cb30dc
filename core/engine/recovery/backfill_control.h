/* Turns what a user asks of the admin API into a backfill request (backfill_request.h), in two
 * steps, so that no lock is held while Spanner is asked. docs/reference/api.md has the shape.
 * Thread: any. These block. */
#pragma once

#include "config/config.h"
#include "state/store.h"

/* In one request. */
enum { SL_MAX_BACKFILL_NAMES = 1000, SL_MAX_REPAIR_KEYS = 1000, SL_MAX_REPAIR_BYTES = 128 << 10 };

typedef struct sl_backfill_order {
    const json_t *asked; /* {"tables": [...], "sinks": [...]}, or with "keys". NULL cancels. */
    json_t *request;     /* An empty object for the steps to fill. Owns: the caller. */
    bool is_untimely;    /* Set if it was refused for what the connector is doing now. */
} sl_backfill_order;

/* Checks the order against the config, the store and the source's catalogue. It changes nothing. */
SL_MUST_USE sl_status sl_backfill_check(const sl_connector_config *config, sl_store *store,
                                        sl_backfill_order *order, sl_error *err);
/* Stores the request of a checked order, if that is still timely. The connector's next start takes
 * it up. Thread: one at a time. */
SL_MUST_USE sl_status sl_backfill_ask(const sl_connector_config *config, sl_store *store,
                                      sl_backfill_order *order, sl_error *err);
