/* The process's Google access tokens. Each distinct credentials path or text has one cached token,
 * and a thread that renews it, so one slow token server delays no other. */
#pragma once

#include "base/token_provider.h"

enum { SL_TOKENS_MAX_CREDENTIALS = 64 };

/* Thread: before any other function here. */
void sl_tokens_start(void);
/* Thread: after every other call has returned. */
void sl_tokens_stop(void);

/* Makes a metadata server that does not answer a passing failure, as it is in a new pod on GKE.
 * Otherwise it is taken to mean that there is none. Thread: before any token is asked for. */
void sl_tokens_outwait_metadata_server(void);

/* A path's token is renewed until sl_tokens_stop, but a text's only while someone holds it, since
 * each new key is a new text. The last release waits for the thread to end. Thread: any. */
SL_MUST_USE sl_status sl_tokens_hold(const char *credentials_json, sl_error *err);
void sl_tokens_release(const char *credentials_json);

/* Gives the cached token while it lives, however its renewal fares. Without one, it fails as the
 * latest fetch did; fetching goes on regardless, so credentials that are mended are picked up. */
SL_MUST_USE sl_token_provider sl_tokens_get;

/* Where the latest token for the request's credentials came from; NULL if there has been none.
 * Owns: the caller. Thread: any. */
char *sl_tokens_origin(const sl_token_request *request);
