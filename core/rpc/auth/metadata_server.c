#include "rpc/auth/metadata_server.h"

#include <poll.h>

#include "base/text/percent.h"
#include "rpc/auth/syntax.h"

#define ACCOUNT_PATH "/computeMetadata/v1/instance/service-accounts/default/"

enum { PROBE_TRIES = 3, PROBE_TIMEOUT_MS = 3000, PROBE_PAUSE_MS = 250 };

static sl_status get(const char *host, const char *path, int64_t timeout_ms,
                     sl_cancellation cancellation, sl_http_reply *reply, sl_error *err) {
    SL_AUTO_FREE char *url = sl_format("http://%s%s", host, path);
    /* A proxy would see the token, or answer with that of its own machine. */
    sl_http_request request = {.url = url,
                               .headers = {"Metadata-Flavor: Google"},
                               .bypass_proxy = true,
                               .timeout_ms = timeout_ms,
                               .keep_waiting = cancellation.keep_waiting,
                               .context = cancellation.context};
    return sl_http_send(&request, reply, err);
}

sl_status sl_metadata_server_probe(const char *host, sl_cancellation cancellation, sl_error *err) {
    for (int tries = 1;; tries++) {
        SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
        sl_status status = get(host, "/", PROBE_TIMEOUT_MS, cancellation, &reply, err);
        if (status != SL_RETRY || tries == PROBE_TRIES ||
            !cancellation.keep_waiting(cancellation.context))
            return status;
        poll(NULL, 0, PROBE_PAUSE_MS);
    }
}

static sl_status get_from_account(const char *host, const char *path, sl_cancellation cancellation,
                                  sl_http_reply *reply, sl_error *err) {
    SL_TRY(get(host, path, SL_TOKEN_EXCHANGE_TIMEOUT_MS, cancellation, reply, err));
    return sl_reply_check(reply,
                          "attach a service account to this machine or workload, or name a "
                          "credentials file in GOOGLE_APPLICATION_CREDENTIALS",
                          err);
}

static sl_status fetch_principal(const char *host, sl_cancellation cancellation, sl_token *token,
                                 sl_error *err) {
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(get_from_account(host, ACCOUNT_PATH "?recursive=true", cancellation, &reply, err));
    json_auto_t *account = json_loads(sl_buffer_text(&reply.body), 0, NULL);
    sl_bytes email = sl_text(sl_member_text(account, "email"));
    if (sl_is_principal(email))
        memcpy(token->principal, email.data, email.size + 1);
    return SL_OK;
}

sl_status sl_metadata_server_fetch(const char *host, sl_cancellation cancellation, sl_grant *grant,
                                   sl_error *err) {
    SL_TRY(fetch_principal(host, cancellation, &grant->token, err));
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL(ACCOUNT_PATH "token?scopes="));
    sl_percent_encode(&path, sl_text(SL_GOOGLE_SCOPE), sl_is_unreserved);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(get_from_account(host, sl_buffer_text(&path), cancellation, &reply, err));
    return sl_reply_read_token(sl_buffer_bytes(&reply.body), grant, err);
}
