/* How far a connector's latest snapshot or backfill is, by what the store has, so whether or not
 * the connector runs. Thread: any. These block. */
#pragma once

#include "checkpoint/task_merge.h"
#include "config/config.h"
#include "state/store.h"

/* A request that some sink has yet to take up. */
typedef enum sl_pending_request {
    SL_PENDING_NONE,
    SL_PENDING_BACKFILL,
    SL_PENDING_CANCEL,
} sl_pending_request;

/* A zeroed one may be freed. */
typedef struct sl_backfill_standing {
    sl_task_merge all;
    json_t *request; /* The latest (backfill_request.h), or NULL. */
    sl_pending_request pending;
    bool has_position, is_in_snapshot;
    sl_copy_summary summary; /* Until a request is taken up, this tells of an earlier one. */
} sl_backfill_standing;

/* Fills a zeroed one, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_backfill_standing_read(const sl_connector_config *config, sl_store *store,
                                                sl_backfill_standing *self, sl_error *err);
void sl_backfill_standing_free(sl_backfill_standing *self);

/* "requested", "cancelling", or else the summary's state. */
const char *sl_backfill_state(sl_pending_request pending, sl_copy_summary summary);

/* In the shape that docs/reference/api.md gives. It has no key of any row. Owns: the caller. */
SL_MUST_USE sl_status sl_backfill_report(const sl_connector_config *config, sl_store *store,
                                         json_t **report, sl_error *err);
