/* Trades credentials for an access token, with the servers that they name.
 * Thread: any; it blocks. */
#pragma once

#include "rpc/auth/credentials.h"
#include "rpc/auth/reply.h"

enum { SL_TOKEN_EXCHANGE_TIMEOUT_MS = 10000 }; /* For each request. */

/* Ends a request early, as in sl_http_request. Its context is NULL. */
typedef bool sl_keep_waiting(void *context);

/* Sets the grant's access token and lifetime. */
SL_MUST_USE sl_status sl_token_exchange_run(const sl_credentials *credentials,
                                            sl_keep_waiting *keep_waiting, sl_grant *grant,
                                            sl_error *err);
