/* The metadata server of Compute Engine, GKE and Cloud Run, which has tokens for the service
 * account attached to the machine. Thread: any; it blocks. */
#pragma once

#include "rpc/auth/token_exchange.h"

/* Fails unless something answers HTTP at `host`, within a few tries. */
SL_MUST_USE sl_status sl_metadata_server_probe(const char *host, sl_cancellation cancellation,
                                               sl_error *err);
/* Sets the grant's access token, principal and lifetime. */
SL_MUST_USE sl_status sl_metadata_server_fetch(const char *host, sl_cancellation cancellation,
                                               sl_grant *grant, sl_error *err);
