/* The latest request to backfill a connector, which the store keeps among its definitions until
 * another replaces it. Each sink's checkpoint says whether it has taken that one up.
 *
 *     {"id": 1767323045000000, "sinks": ["lake"], "tables": ["A"]}       no tables stands for all
 *     {"id": ..., "sinks": ["lake"], "keys": {"A": ["{\"Id\":\"1\"}"]}}  as in model/key.h
 *     {"id": ..., "cancel": true}
 *
 * Ids rise. Thread: any. */
#pragma once

#include "checkpoint/copies.h"
#include "config/config.h"
#include "state/store.h"

#define SL_BACKFILL_KIND "backfill"

/* *request is NULL if there is none. Owns: the caller. */
SL_MUST_USE sl_status sl_backfill_request_load(sl_store *store, const char *connector,
                                               json_t **request, sl_error *err);

/* These accept NULL. */
uint64_t sl_backfill_request_id(const json_t *request);
bool sl_backfill_request_cancels(const json_t *request);

/* Begins or cancels the sink's copies as the request says, and notes it as taken up. No I/O. */
void sl_backfill_request_apply(const json_t *request, const sl_sink_config *sink,
                               const sl_table_list *tables, bool nan_is_last, sl_copies *copies);
