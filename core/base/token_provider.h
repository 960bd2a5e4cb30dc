/* How Google access tokens are asked for. rpc/auth provides them, and the engine passes them on to
 * plugins without knowing how. */
#pragma once

#include "base/error.h"

enum { SL_TOKEN_MAX_WAIT_MS = 30000 };

typedef struct sl_token_request {
    const char *credentials; /* A file's path, or NULL for Application Default Credentials. */
    /* What such a file holds, in its place; or NULL. The caller has a hold on it. A secret. */
    const char *credentials_json;
    const char *rejected; /* A token that a server has refused, or NULL. */
    /* Asked several times a second while there is no token. NULL means that the caller cannot wait
     * at all: it gets SL_RETRY at once, and a token is fetched meanwhile. */
    bool (*keep_waiting)(void *context);
    void *context;
} sl_token_request;

/* Thread: any. */
typedef sl_status sl_token_provider(const sl_token_request *request, sl_token *token,
                                    sl_error *err);
