/* Where credentials are: in a given file or text, or wherever Application Default Credentials lead.
 * Thread: any; it blocks. */
#pragma once

#include "rpc/auth/token_exchange.h"

/* Owns its strings. It is zeroed until it has been found. */
typedef struct sl_origin {
    char *file, *json, *metadata_host; /* One of the three. */
    char *description;                 /* For messages. */
} sl_origin;

/* Takes `json`, else `path`, and if both are NULL, Application Default Credentials. Gives SL_RETRY
 * only if those lead to a metadata server that does not answer. */
SL_MUST_USE sl_status sl_discovery_find(const char *path, const char *json,
                                        sl_keep_waiting *keep_waiting, sl_origin *origin,
                                        sl_error *err);
/* Fills a zeroed grant, but for token.expires_ms. Files are read anew each time, so that they can
 * be replaced under a running worker. */
SL_MUST_USE sl_status sl_discovery_fetch(const sl_origin *origin, sl_keep_waiting *keep_waiting,
                                         sl_grant *grant, sl_error *err);
void sl_origin_free(sl_origin *origin);
