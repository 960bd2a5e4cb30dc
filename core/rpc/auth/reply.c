#include "rpc/auth/reply.h"

#include "base/text/utf8.h"
#include "rpc/auth/syntax.h"

enum { ASSUMED_LIFETIME_S = 3600, MAX_LIFETIME_S = 24 * 3600 };

/* The error codes of OAuth (RFC 6749 and 8693), and of Google's APIs. */
static const struct error_code {
    const char *name;
    bool is_transient;
} error_codes[] = {
    {.name = "invalid_grant"},
    {.name = "invalid_client"},
    {.name = "invalid_request"},
    {.name = "invalid_scope"},
    {.name = "invalid_target"},
    {.name = "unauthorized_client"},
    {.name = "unsupported_grant_type"},
    {.name = "access_denied"},
    {.name = "deleted_client"},
    {.name = "disabled_client"},
    {.name = "INVALID_ARGUMENT"},
    {.name = "FAILED_PRECONDITION"},
    {.name = "NOT_FOUND"},
    {.name = "PERMISSION_DENIED"},
    {.name = "UNAUTHENTICATED"},
    {.name = "internal_failure", .is_transient = true},
    {.name = "server_error", .is_transient = true},
    {.name = "temporarily_unavailable", .is_transient = true},
    {.name = "quota_exceeded", .is_transient = true},
    {.name = "RESOURCE_EXHAUSTED", .is_transient = true},
    {.name = "UNAVAILABLE", .is_transient = true},
};

static const struct {
    const char *words, *advice;
} known_reasons[] = {
    {"JWT Signature", "the key is deleted, disabled or not this account's: create a new one"},
    {"reasonable timeframe", "this machine's clock is wrong: set it"},
    {"account not found", "the service account does not exist: use another"},
    {"reauth", "the login has lapsed: run `gcloud auth application-default login`"},
    {"attribute condition", "the provider's attribute condition does not admit the subject token"},
    {"expected audience", "the subject token's audience is not one that the provider allows"},
    {"stale to sign-in", "the subject token has expired: check whatever renews it"},
    {"has not been used in project", "enable the IAM Service Account Credentials API"},
    {"serviceusage", "grant roles/serviceusage.serviceUsageConsumer on the quota project"},
    {"lifetime", "lower token_lifetime_seconds, or have the organisation's policy allow it"},
};

/* NULL if it is not JSON. Owns: the caller. */
static json_t *parse(sl_bytes body) {
    return sl_utf8_take_text(&body) ? json_loadb(body.data, body.size, 0, NULL) : NULL;
}

static const struct error_code *find_code(const json_t *document) {
    const json_t *error = json_object_get(document, "error");
    const char *name =
        json_is_string(error) ? json_string_value(error) : sl_member_text(error, "status");
    for (size_t i = 0; i < SL_COUNT(error_codes); i++)
        if (strcmp(name, error_codes[i].name) == 0)
            return &error_codes[i];
    return NULL;
}

static const char *find_advice(const json_t *document, const char *otherwise) {
    const char *reason = sl_member_text(document, "error_description");
    if (*reason == '\0')
        reason = sl_member_text(json_object_get(document, "error"), "message");
    for (size_t i = 0; i < SL_COUNT(known_reasons); i++)
        if (strcasestr(reason, known_reasons[i].words) != NULL)
            return known_reasons[i].advice;
    return otherwise;
}

sl_status sl_reply_check(const sl_http_reply *reply, const char *advice, sl_error *err) {
    if (reply->body.size > SL_REPLY_MAX_BYTES)
        return sl_fail(err, SL_RETRY, "the reply is over %d KiB", SL_REPLY_MAX_BYTES >> 10);
    if (reply->status == 200)
        return SL_OK;
    json_auto_t *document = parse(sl_buffer_bytes(&reply->body));
    const struct error_code *code = find_code(document);
    sl_fail(err, SL_RETRY, "HTTP %ld%s%s", reply->status, code != NULL ? " " : "",
            code != NULL ? code->name : "");
    if (sl_http_status_is_transient(reply->status) || (code != NULL && code->is_transient))
        return SL_RETRY;
    return sl_fail(err, SL_FATAL, "%s; %s", err->message, find_advice(document, advice));
}

/* A malformed reply with status 200 is retried: a proxy's error page looks like that. */
static sl_status take_token(const json_t *document, const char *name, sl_grant *grant,
                            sl_error *err) {
    sl_bytes token = sl_text(sl_member_text(document, name));
    if (!sl_is_access_token(token))
        return sl_fail(err, SL_RETRY,
                       "the reply has no %s of at most %zu printable characters; check that the "
                       "address is a token server's",
                       name, sizeof grant->token.access_token - 1);
    memcpy(grant->token.access_token, token.data, token.size + 1);
    return SL_OK;
}

sl_status sl_reply_read_token(sl_bytes body, sl_grant *grant, sl_error *err) {
    json_auto_t *document = parse(body);
    SL_TRY(take_token(document, "access_token", grant, err));
    const json_t *expires_in = json_object_get(document, "expires_in");
    int64_t lifetime_s = ASSUMED_LIFETIME_S;
    if (expires_in != NULL && (!sl_read_seconds(expires_in, &lifetime_s) || lifetime_s <= 0))
        return sl_fail(err, SL_RETRY, "the reply's expires_in is not a positive whole number");
    grant->lifetime_ms = SL_MIN(lifetime_s, MAX_LIFETIME_S) * 1000;
    return SL_OK;
}

sl_status sl_reply_read_impersonated(sl_bytes body, int64_t asked_s, sl_time now, sl_grant *grant,
                                     sl_error *err) {
    json_auto_t *document = parse(body);
    SL_TRY(take_token(document, "accessToken", grant, err));
    sl_time expiry;
    if (!sl_time_parse(sl_text(sl_member_text(document, "expireTime")), &expiry))
        return sl_fail(err, SL_RETRY, "the reply's expireTime is not a time");
    /* A lifetime that cannot be true shows that our clock is off, not that the token is bad. */
    int64_t left_ms = (expiry - now) / SL_MILLISECOND, asked_ms = asked_s * 1000;
    grant->lifetime_ms = left_ms > 0 && left_ms < asked_ms ? left_ms : asked_ms;
    return SL_OK;
}

sl_status sl_reply_read_subject(sl_bytes body, const char *field, sl_buffer *subject,
                                sl_error *err) {
    json_auto_t *document = field != NULL ? parse(body) : NULL;
    bool is_text = sl_utf8_take_text(&body);
    sl_bytes token = sl_bytes_trim(field != NULL ? sl_text(sl_member_text(document, field)) : body);
    /* Whoever writes a file may be halfway through, so an empty token is retried too. */
    if (!is_text || token.size == 0)
        return field != NULL
                   ? sl_fail(err, SL_RETRY, "it is not JSON with a token in \"%s\"", field)
                   : sl_fail(err, SL_RETRY, "it is empty, or not text");
    sl_buffer_add(subject, token);
    return SL_OK;
}
