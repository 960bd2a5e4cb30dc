#include "spanner/client/access.h"

#include <stdio.h>

#include "rpc/auth/tokens.h"

sl_status sl_access_init(sl_access *access, const sl_spanner_config *config, bool anonymous,
                         sl_error *err) {
    *access = (sl_access){.anonymous = anonymous || !config->google_auth,
                          .request.credentials = config->credentials};
    sl_monitor_init(&access->monitor);
    if (access->anonymous || config->credentials_json == NULL)
        return SL_OK;
    SL_TRY(sl_tokens_hold(config->credentials_json, err));
    access->request.credentials_json = config->credentials_json;
    return SL_OK;
}

void sl_access_destroy(sl_access *access) {
    if (access->request.credentials_json != NULL)
        sl_tokens_release(access->request.credentials_json);
    sl_monitor_destroy(&access->monitor);
}

sl_status sl_access_take(sl_access *access, sl_call_auth *auth, sl_error *err) {
    if (access->anonymous)
        return SL_OK;
    /* Asked under the lock, so that a token just refused cannot be counted as a fresh one. */
    SL_LOCKED(&access->monitor);
    sl_token token;
    SL_TRY(sl_tokens_get(&access->request, &token, err));
    /* A metadata server may well replace a refused token with the same one. */
    if (access->refused || strcmp(token.access_token, access->token.access_token) != 0) {
        access->token = token;
        access->number++;
        access->refused = false;
    }
    auth->number = access->number;
    auth->authorization = sl_format("Bearer %s", token.access_token);
    auth->quota_project = *token.quota_project != '\0' ? sl_strdup(token.quota_project) : NULL;
    return SL_OK;
}

sl_status sl_access_await(sl_access *access, bool (*keep_waiting)(void *), void *context,
                          sl_call_auth *auth, sl_error *err) {
    if (access->anonymous)
        return SL_OK;
    sl_token_request request = access->request;
    request.keep_waiting = keep_waiting;
    request.context = context;
    sl_token token;
    SL_TRY(sl_tokens_get(&request, &token, err));
    return sl_access_take(access, auth, err);
}

void sl_call_auth_free(sl_call_auth *auth) {
    free(auth->authorization);
    free(auth->quota_project);
}

void sl_access_accepted(sl_access *access, uint64_t number) {
    SL_LOCKED(&access->monitor);
    if (number == access->number)
        access->refusals = 0;
}

/* Requires the lock. */
static void replace_token(sl_access *access) {
    access->refused = true;
    access->refusals++;
    sl_token_request request = access->request;
    request.rejected = access->token.access_token;
    sl_token replacement;
    sl_error err;
    /* Only the report matters here: the next call takes the token, or learns why there is none. */
    sl_status ignored = sl_tokens_get(&request, &replacement, &err);
    (void)ignored;
}

/* Requires the lock. */
static const char *principal(const sl_access *access) {
    return *access->token.principal != '\0' ? access->token.principal : "an unnamed account";
}

bool sl_access_review(sl_access *access, uint64_t number, const char *permission,
                      sl_rpc_status *status) {
    if (access->anonymous)
        return false;
    SL_LOCKED(&access->monitor);
    char *message = status->message;
    size_t room = sizeof status->message;
    if (status->code == GRPC_STATUS_UNAUTHENTICATED) {
        if (number == access->number && !access->refused)
            replace_token(access);
        if (access->refusals < SL_ACCESS_MAX_REFUSALS) {
            snprintf(message, room, "Spanner refused the token of %s", principal(access));
            return true;
        }
        snprintf(message, room, "Spanner refused %u tokens of %s in a row", access->refusals,
                 principal(access));
        return false;
    }
    sl_rpc_status_hide_token(status, access->token.access_token);
    size_t used = strlen(message);
    if (status->code == GRPC_STATUS_PERMISSION_DENIED)
        snprintf(message + used, room - used, " [the caller was %s, and the call needs %s]",
                 principal(access), permission);
    return false;
}

char *sl_access_describe(sl_access *access) {
    SL_AUTO_FREE char *origin = access->anonymous ? NULL : sl_tokens_origin(&access->request);
    if (origin == NULL)
        return NULL;
    SL_LOCKED(&access->monitor);
    const char *project = access->token.quota_project;
    return sl_format("as %s, with credentials from %s%s%s", principal(access), origin,
                     *project != '\0' ? " and the quota project " : "", project);
}
