#include "rpc/auth/token_exchange.h"

#include <inttypes.h>

#include "base/json/writer.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/text/percent.h"
#include "rpc/auth/jwt.h"
#include "rpc/auth/syntax.h"

static const char *const refusal_advice[] = {
    [SL_ACCOUNT_SERVICE] = "check that the account and its key are still enabled, and that this "
                           "machine's clock is right",
    [SL_ACCOUNT_USER] = "the login has expired or was revoked: run `gcloud auth "
                        "application-default login`",
    [SL_ACCOUNT_EXTERNAL] = "check that the subject token is current, and that the pool's provider "
                            "accepts its issuer and audience",
    [SL_ACCOUNT_EXTERNAL_USER] = "the login has expired or was revoked: run `gcloud auth "
                                 "application-default login` with your login configuration",
};

static sl_status ask(sl_http_request *request, sl_cancellation cancellation, const char *advice,
                     sl_http_reply *reply, sl_error *err) {
    /* OpenSSL's variable, which libcurl leaves to its callers. */
    const char *ca_file = getenv("SSL_CERT_FILE");
    request->ca_file = ca_file != NULL && *ca_file != '\0' ? ca_file : NULL;
    request->timeout_ms = SL_TOKEN_EXCHANGE_TIMEOUT_MS;
    request->keep_waiting = cancellation.keep_waiting;
    request->context = cancellation.context;
    SL_TRY(sl_http_send(request, reply, err));
    return sl_reply_check(reply, advice, err);
}

/* The subject token of an external account ----------------------------------------------------*/

static sl_status read_subject(const sl_subject_source *source, sl_buffer *subject, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    /* A sidecar that writes the file may start after us. */
    if (sl_read_file(source->file, SL_REPLY_MAX_BYTES, &contents, err) != SL_OK)
        return sl_fail(err, SL_RETRY, "read the subject token: %s", err->message);
    if (sl_reply_read_subject(sl_buffer_bytes(&contents), source->field, subject, err) != SL_OK)
        return sl_wrap(err, "read the subject token in %s", source->file);
    return SL_OK;
}

static sl_status download_subject(const sl_subject_source *source, sl_cancellation cancellation,
                                  sl_buffer *subject, sl_error *err) {
    _Static_assert((int)SL_SUBJECT_MAX_HEADERS <= (int)SL_HTTP_MAX_HEADERS, "the headers fit");
    sl_http_request request = {.url = source->url};
    SL_AUTO(sl_string_list_free) sl_string_list lines = {0};
    const char *name;
    json_t *value;
    json_object_foreach (source->headers, name, value) {
        char *line = sl_format("%s: %s", name, json_string_value(value));
        request.headers[lines.count] = line;
        *SL_PUSH(&lines) = line;
    }
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (ask(&request, cancellation, "check credential_source's url and headers", &reply, err) !=
            SL_OK ||
        sl_reply_read_subject(sl_buffer_bytes(&reply.body), source->field, subject, err) != SL_OK)
        return sl_wrap(err, "get the subject token from %.*s", SL_SPAN(sl_url_host(source->url)));
    return SL_OK;
}

/* The account's own token ---------------------------------------------------------------------*/

static sl_status add_assertion(const sl_account *account, sl_buffer *form, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer jwt = {0};
    SL_TRY(sl_jwt_make(account, sl_clock_wall() / SL_SECOND, &jwt, err));
    sl_form_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    sl_form_add(form, "assertion", sl_buffer_text(&jwt));
    return SL_OK;
}

static void add_refresh_token(const sl_account *account, sl_buffer *form) {
    sl_form_add(form, "grant_type", "refresh_token");
    sl_form_add(form, "refresh_token", account->refresh_token);
}

/* The service takes these escaped once more than the rest of the form. */
static void add_workforce_options(const char *project, sl_buffer *form) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    sl_buffer_add(&json, SL_LITERAL("{\"userProject\": "));
    sl_json_add_string(&json, sl_text(project));
    sl_buffer_add_char(&json, '}');
    SL_AUTO(sl_buffer_free) sl_buffer escaped = {0};
    sl_percent_encode(&escaped, sl_buffer_bytes(&json), sl_is_unreserved);
    sl_form_add(form, "options", sl_buffer_text(&escaped));
}

static sl_status add_subject(const sl_account *account, sl_cancellation cancellation,
                             sl_buffer *form, sl_error *err) {
    const sl_subject_source *source = &account->subject;
    SL_AUTO(sl_buffer_free) sl_buffer subject = {0};
    SL_TRY(source->file != NULL ? read_subject(source, &subject, err)
                                : download_subject(source, cancellation, &subject, err));
    sl_form_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    sl_form_add(form, "audience", account->audience);
    sl_form_add(form, "scope", SL_GOOGLE_SCOPE);
    sl_form_add(form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    sl_form_add(form, "subject_token", sl_buffer_text(&subject));
    sl_form_add(form, "subject_token_type", account->subject_type);
    /* A client's id already names the project to bill. */
    if (account->workforce_project != NULL && account->client_id == NULL)
        add_workforce_options(account->workforce_project, form);
    return SL_OK;
}

static sl_status fill_form(const sl_account *account, sl_cancellation cancellation, sl_buffer *form,
                           sl_error *err) {
    switch (account->kind) {
    case SL_ACCOUNT_SERVICE:
        return add_assertion(account, form, err);
    case SL_ACCOUNT_EXTERNAL:
        return add_subject(account, cancellation, form, err);
    case SL_ACCOUNT_USER:
        add_refresh_token(account, form);
        sl_form_add(form, "client_id", account->client_id);
        sl_form_add(form, "client_secret", account->client_secret);
        break;
    case SL_ACCOUNT_EXTERNAL_USER:
        add_refresh_token(account, form);
        break;
    }
    return SL_OK;
}

static sl_status sign_in(const sl_account *account, sl_cancellation cancellation, sl_grant *grant,
                         sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer form = {0};
    SL_TRY(fill_form(account, cancellation, &form, err));
    sl_http_request request = {.url = account->token_url,
                               .headers = {"Content-Type: application/x-www-form-urlencoded"},
                               .body = sl_buffer_bytes(&form)};
    if (account->kind != SL_ACCOUNT_USER && account->client_id != NULL) {
        request.user = account->client_id;
        request.password = account->client_secret;
    }
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (ask(&request, cancellation, refusal_advice[account->kind], &reply, err) != SL_OK ||
        sl_reply_read_token(sl_buffer_bytes(&reply.body), grant, err) != SL_OK)
        return sl_wrap(err, "get a token from %.*s", SL_SPAN(sl_url_host(request.url)));
    return SL_OK;
}

/* A service account's token, for the account's own --------------------------------------------*/

/* Owns: the caller. */
static char *impersonation_body(const sl_impersonation *impersonation) {
    SL_AUTO_FREE char *lifetime = sl_format("%" PRId64 "s", impersonation->lifetime_s);
    json_auto_t *body = json_pack("{s:O?, s:[s], s:s}", "delegates", impersonation->delegates,
                                  "scope", SL_GOOGLE_SCOPE, "lifetime", lifetime);
    char *text = json_dumps(body, JSON_COMPACT);
    SL_ASSERT(text != NULL);
    return text;
}

static sl_status impersonate(const sl_credentials *credentials, sl_cancellation cancellation,
                             sl_grant *grant, sl_error *err) {
    static const char advice[] =
        "the caller needs the permission iam.serviceAccounts.getAccessToken on that account: grant "
        "roles/iam.serviceAccountTokenCreator, or roles/iam.workloadIdentityUser to a federated "
        "identity";
    const sl_impersonation *impersonation = &credentials->impersonation;
    const char *project = credentials->account.quota_project;
    SL_AUTO_FREE char *bearer = sl_format("Authorization: Bearer %s", grant->token.access_token);
    SL_AUTO_FREE char *quota =
        project != NULL ? sl_format("x-goog-user-project: %s", project) : NULL;
    SL_AUTO_FREE char *body = impersonation_body(impersonation);
    sl_http_request request = {.url = impersonation->url,
                               .headers = {"Content-Type: application/json", bearer, quota},
                               .body = sl_text(body)};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (ask(&request, cancellation, advice, &reply, err) != SL_OK ||
        sl_reply_read_impersonated(sl_buffer_bytes(&reply.body), impersonation->lifetime_s,
                                   sl_clock_wall(), grant, err) != SL_OK)
        return sl_wrap(err, "impersonate %.*s at %.*s", SL_SPAN(credentials->principal),
                       SL_SPAN(sl_url_host(request.url)));
    return SL_OK;
}

sl_status sl_token_exchange_run(const sl_credentials *credentials, sl_cancellation cancellation,
                                sl_grant *grant, sl_error *err) {
    SL_TRY(sign_in(&credentials->account, cancellation, grant, err));
    return credentials->impersonation.url != NULL
               ? impersonate(credentials, cancellation, grant, err)
               : SL_OK;
}
