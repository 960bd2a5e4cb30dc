/* A query that the client's own thread makes without waiting for it, so that an outage does not
 * hold up that thread's other work. Thread: the client's. */
#pragma once

#include "spanner/client/client.h"

typedef struct sl_background_query sl_background_query;

/* The handler may also be called during the client's blocking calls. It, its context and the client
 * must outlive the query. */
sl_background_query *sl_background_query_start(sl_spanner *client, const sl_statement *statement,
                                               const sl_result_handler *handler, void *context);
/* Waits for a few milliseconds at most, and fails only once *is_over. A query that takes longer
 * than SL_BLOCKING_TIMEOUT_MS fails with SL_RETRY. */
SL_MUST_USE sl_status sl_background_query_poll(sl_background_query *query, bool *is_over,
                                               sl_error *err);
/* Cancels it if need be. */
void sl_background_query_free(sl_background_query *query);
