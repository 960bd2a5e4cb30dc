/* The process's Google access tokens. Each distinct credentials path has one cached token, and a
 * thread that renews it until sl_tokens_stop, so one slow token server delays no other. */
#pragma once

#include "base/token_provider.h"

enum { SL_TOKENS_MAX_CREDENTIALS = 64 };

/* Thread: before any other function here. */
void sl_tokens_start(void);
/* Thread: after every other call has returned. */
void sl_tokens_stop(void);

/* Gives the cached token while it lives, however its renewal fares. Without one, it fails as the
 * latest fetch did; fetching goes on regardless, so credentials that are mended are picked up. */
SL_MUST_USE sl_token_provider sl_tokens_get;

/* Where the latest token for `credentials` came from; NULL if there has been none.
 * Owns: the caller. Thread: any. */
char *sl_tokens_origin(const char *credentials);
