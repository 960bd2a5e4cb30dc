#include "rpc/auth/token_exchange.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/json/writer.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/text/base64.h"
#include "base/text/percent.h"
#include "rpc/auth/syntax.h"

enum { JWT_LIFETIME_S = 3600, MAX_SIGNATURE_BYTES = 2048 };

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

static sl_status ask(sl_http_request *request, sl_keep_waiting *keep_waiting, const char *advice,
                     sl_http_reply *reply, sl_error *err) {
    /* OpenSSL's variable, which libcurl leaves to its callers. */
    const char *ca_file = getenv("SSL_CERT_FILE");
    request->ca_file = ca_file != NULL && *ca_file != '\0' ? ca_file : NULL;
    request->timeout_ms = SL_TOKEN_EXCHANGE_TIMEOUT_MS;
    request->keep_waiting = keep_waiting;
    SL_TRY(sl_http_send(request, reply, err));
    return sl_reply_check(reply, advice, err);
}

/* Owns: takes the value. The caller frees the text. */
static char *json_text_of(json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT);
    SL_ASSERT(text != NULL);
    json_decref(value);
    return text;
}

/* The signed assertion of a service account (RFC 7523) ------------------------------------------*/

static EVP_PKEY *read_key(const char *pem) {
    BIO *input = BIO_new_mem_buf(pem, -1);
    SL_ASSERT(input != NULL);
    /* Given no passphrase at all, OpenSSL would prompt for one on the terminal. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    BIO_free(input);
    return key;
}

static bool add_signature(sl_buffer *jwt, EVP_PKEY *key) {
    unsigned char signature[MAX_SIGNATURE_BYTES];
    size_t size = sizeof signature;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    SL_ASSERT(digest != NULL);
    bool done =
        EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(digest, signature, &size, (unsigned char *)jwt->data, jwt->size) == 1;
    EVP_MD_CTX_free(digest);
    if (done) {
        sl_buffer_add_char(jwt, '.');
        sl_base64url_encode(jwt, (sl_bytes){(const char *)signature, size});
    }
    return done;
}

static sl_status make_jwt(const sl_account *account, sl_buffer *jwt, sl_error *err) {
    json_int_t now_s = sl_clock_wall() / SL_SECOND;
    SL_AUTO_FREE char *header = json_text_of(
        json_pack("{s:s,s:s,s:s*}", "alg", "RS256", "typ", "JWT", "kid", account->private_key_id));
    /* The audience is Google's endpoint even when token_uri names a private way to it. */
    SL_AUTO_FREE char *claims = json_text_of(
        json_pack("{s:s,s:s,s:s,s:I,s:I}", "iss", account->email, "aud", SL_GOOGLE_TOKEN_URL,
                  "scope", SL_GOOGLE_SCOPE, "iat", now_s, "exp", now_s + JWT_LIFETIME_S));
    sl_base64url_encode(jwt, sl_text(header));
    sl_buffer_add_char(jwt, '.');
    sl_base64url_encode(jwt, sl_text(claims));

    EVP_PKEY *key = read_key(account->private_key);
    bool done = key != NULL && EVP_PKEY_is_a(key, "RSA") && add_signature(jwt, key);
    EVP_PKEY_free(key);
    ERR_clear_error(); /* libcurl shares this thread's queue of errors. */
    return done ? SL_OK
                : sl_fail(err, SL_FATAL,
                          "private_key is not an unencrypted RSA key in PEM form; use the file as "
                          "Google issued it, or create a new key");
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

static sl_status download_subject(const sl_subject_source *source, sl_keep_waiting *keep_waiting,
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
    if (ask(&request, keep_waiting, "check credential_source's url and headers", &reply, err) !=
            SL_OK ||
        sl_reply_read_subject(sl_buffer_bytes(&reply.body), source->field, subject, err) != SL_OK)
        return sl_wrap(err, "get the subject token from %.*s", SL_SPAN(sl_url_host(source->url)));
    return SL_OK;
}

/* The account's own token ---------------------------------------------------------------------*/

/* The form is application/x-www-form-urlencoded. */
static void add_field(sl_buffer *form, const char *name, const char *value) {
    sl_buffer_printf(form, "%s%s=", form->size > 0 ? "&" : "", name);
    sl_percent_encode(form, sl_text(value), sl_is_unreserved);
}

static sl_status add_assertion(const sl_account *account, sl_buffer *form, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer jwt = {0};
    SL_TRY(make_jwt(account, &jwt, err));
    add_field(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    add_field(form, "assertion", sl_buffer_text(&jwt));
    return SL_OK;
}

/* The service takes these escaped once more than the rest of the form. */
static void add_workforce_options(const char *project, sl_buffer *form) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    sl_buffer_add(&json, SL_LITERAL("{\"userProject\": "));
    sl_json_add_string(&json, sl_text(project));
    sl_buffer_add_char(&json, '}');
    SL_AUTO(sl_buffer_free) sl_buffer escaped = {0};
    sl_percent_encode(&escaped, sl_buffer_bytes(&json), sl_is_unreserved);
    add_field(form, "options", sl_buffer_text(&escaped));
}

static sl_status add_subject(const sl_account *account, sl_keep_waiting *keep_waiting,
                             sl_buffer *form, sl_error *err) {
    const sl_subject_source *source = &account->subject;
    SL_AUTO(sl_buffer_free) sl_buffer subject = {0};
    SL_TRY(source->file != NULL ? read_subject(source, &subject, err)
                                : download_subject(source, keep_waiting, &subject, err));
    add_field(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    add_field(form, "audience", account->audience);
    add_field(form, "scope", SL_GOOGLE_SCOPE);
    add_field(form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    add_field(form, "subject_token", sl_buffer_text(&subject));
    add_field(form, "subject_token_type", account->subject_type);
    /* A client's id already names the project to bill. */
    if (account->workforce_project != NULL && account->client_id == NULL)
        add_workforce_options(account->workforce_project, form);
    return SL_OK;
}

static sl_status fill_form(const sl_account *account, sl_keep_waiting *keep_waiting,
                           sl_buffer *form, sl_error *err) {
    if (account->kind == SL_ACCOUNT_SERVICE)
        return add_assertion(account, form, err);
    if (account->kind == SL_ACCOUNT_EXTERNAL)
        return add_subject(account, keep_waiting, form, err);
    add_field(form, "grant_type", "refresh_token");
    add_field(form, "refresh_token", account->refresh_token);
    if (account->kind == SL_ACCOUNT_USER) {
        add_field(form, "client_id", account->client_id);
        add_field(form, "client_secret", account->client_secret);
    }
    return SL_OK;
}

static sl_status sign_in(const sl_account *account, sl_keep_waiting *keep_waiting, sl_grant *grant,
                         sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer form = {0};
    SL_TRY(fill_form(account, keep_waiting, &form, err));
    sl_http_request request = {.url = account->token_url,
                               .headers = {"Content-Type: application/x-www-form-urlencoded"},
                               .body = sl_buffer_bytes(&form)};
    if (account->kind != SL_ACCOUNT_USER && account->client_id != NULL) {
        request.user = account->client_id;
        request.password = account->client_secret;
    }
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (ask(&request, keep_waiting, refusal_advice[account->kind], &reply, err) != SL_OK ||
        sl_reply_read_token(sl_buffer_bytes(&reply.body), grant, err) != SL_OK)
        return sl_wrap(err, "get a token from %.*s", SL_SPAN(sl_url_host(request.url)));
    return SL_OK;
}

/* A service account's token, for the account's own --------------------------------------------*/

static sl_status impersonate(const sl_credentials *credentials, sl_keep_waiting *keep_waiting,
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
    SL_AUTO_FREE char *lifetime = sl_format("%" PRId64 "s", impersonation->lifetime_s);
    SL_AUTO_FREE char *body =
        json_text_of(json_pack("{s:O?,s:[s],s:s}", "delegates", impersonation->delegates, "scope",
                               SL_GOOGLE_SCOPE, "lifetime", lifetime));
    sl_http_request request = {.url = impersonation->url,
                               .headers = {"Content-Type: application/json", bearer, quota},
                               .body = sl_text(body)};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (ask(&request, keep_waiting, advice, &reply, err) != SL_OK ||
        sl_reply_read_impersonated(sl_buffer_bytes(&reply.body), impersonation->lifetime_s,
                                   sl_clock_wall(), grant, err) != SL_OK)
        return sl_wrap(err, "impersonate %.*s at %.*s", SL_SPAN(credentials->principal),
                       SL_SPAN(sl_url_host(request.url)));
    return SL_OK;
}

sl_status sl_token_exchange_run(const sl_credentials *credentials, sl_keep_waiting *keep_waiting,
                                sl_grant *grant, sl_error *err) {
    SL_TRY(sign_in(&credentials->account, keep_waiting, grant, err));
    return credentials->impersonation.url != NULL
               ? impersonate(credentials, keep_waiting, grant, err)
               : SL_OK;
}
