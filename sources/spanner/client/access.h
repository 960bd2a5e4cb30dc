/* The credentials on one client's calls, and what to make of Spanner's refusing them.
 * Thread: any; only sl_access_await blocks. */
#pragma once

#include "base/os/thread.h"
#include "base/token_provider.h"
#include "rpc/grpc/call.h"
#include "spanner/client/config.h"

/* Fresh tokens that are refused in a row before the refusal counts as lasting. */
enum { SL_ACCESS_MAX_REFUSALS = 5 };

typedef struct sl_access {
    bool anonymous;           /* No token is ever sent without TLS. */
    sl_token_request request; /* Only its credentials are set. */

    sl_monitor monitor; /* Guards the rest. */
    sl_token token;     /* The latest that was sent. */
    uint64_t number;    /* Counts tokens, so that many calls refused at once are one refusal. */
    bool refused;
    unsigned refusals;
} sl_access;

/* The credentials that one call carries. */
typedef struct sl_call_auth {
    char *authorization, *quota_project; /* Either may be NULL. */
    uint64_t number;
} sl_call_auth;

/* `config` must outlive the access, which the caller destroys, on failure too. */
SL_MUST_USE sl_status sl_access_init(sl_access *access, const sl_spanner_config *config,
                                     bool anonymous, sl_error *err);
void sl_access_destroy(sl_access *access);

/* Fills a zeroed *auth, which the caller frees. SL_RETRY while a token is on its way. */
SL_MUST_USE sl_status sl_access_take(sl_access *access, sl_call_auth *auth, sl_error *err);
/* As sl_access_take, but waits for the token. `keep_waiting` is as in sl_token_request. */
SL_MUST_USE sl_status sl_access_await(sl_access *access, bool (*keep_waiting)(void *),
                                      void *context, sl_call_auth *auth, sl_error *err);
void sl_call_auth_free(sl_call_auth *auth);

/* A call that carried token `number` was let in. */
void sl_access_accepted(sl_access *access, uint64_t number);
/* A call that carried token `number`, and needed the IAM permission `permission`, has failed.
 * Takes any echo of the token out of the status's message, and says there who was refused. Returns
 * true if the call should be made again, with the fresh token that has now been asked for. */
bool sl_access_review(sl_access *access, uint64_t number, const char *permission,
                      sl_rpc_status *status);

/* Whose credentials are in use, and from where; NULL if none are. Owns: the caller. */
char *sl_access_describe(sl_access *access);
