#include "rpc/auth/discovery.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/text/base64.h"
#include "base/text/percent.h"
#include "rpc/auth/syntax.h"

#define FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define GCLOUD_FILE "application_default_credentials.json"
#define ACCOUNT_PATH "/computeMetadata/v1/instance/service-accounts/default/"

enum { PROBE_TRIES = 3, PROBE_TIMEOUT_MS = 3000, PROBE_PAUSE_MS = 250 };

/* The metadata server, which has tokens for the service account attached to a Google machine ----*/

static sl_status get(const char *host, const char *path, int64_t timeout_ms,
                     sl_keep_waiting *keep_waiting, sl_http_reply *reply, sl_error *err) {
    SL_AUTO_FREE char *url = sl_format("http://%s%s", host, path);
    /* A proxy would see the token, or answer with that of its own machine. */
    sl_http_request request = {.url = url,
                               .headers = {"Metadata-Flavor: Google"},
                               .bypass_proxy = true,
                               .timeout_ms = timeout_ms,
                               .keep_waiting = keep_waiting};
    return sl_http_send(&request, reply, err);
}

/* Fails unless something answers HTTP at `host`, within a few tries. */
static sl_status probe(const char *host, sl_keep_waiting *keep_waiting, sl_error *err) {
    for (int tries = 1;; tries++) {
        SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
        sl_status status = get(host, "/", PROBE_TIMEOUT_MS, keep_waiting, &reply, err);
        if (status != SL_RETRY || tries == PROBE_TRIES || !keep_waiting(NULL))
            return status;
        poll(NULL, 0, PROBE_PAUSE_MS);
    }
}

static sl_status get_from_account(const char *host, const char *path, sl_keep_waiting *keep_waiting,
                                  sl_http_reply *reply, sl_error *err) {
    SL_TRY(get(host, path, SL_TOKEN_EXCHANGE_TIMEOUT_MS, keep_waiting, reply, err));
    return sl_reply_check(reply,
                          "attach a service account to this machine or workload, or name a "
                          "credentials file in GOOGLE_APPLICATION_CREDENTIALS",
                          err);
}

static sl_status fetch_principal(const char *host, sl_keep_waiting *keep_waiting, sl_token *token,
                                 sl_error *err) {
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(get_from_account(host, ACCOUNT_PATH "?recursive=true", keep_waiting, &reply, err));
    json_auto_t *account = json_loads(sl_buffer_text(&reply.body), 0, NULL);
    sl_bytes email = sl_text(sl_member_text(account, "email"));
    if (sl_is_principal(email))
        memcpy(token->principal, email.data, email.size + 1);
    return SL_OK;
}

static sl_status fetch_from_metadata_server(const char *host, sl_keep_waiting *keep_waiting,
                                            sl_grant *grant, sl_error *err) {
    SL_TRY(fetch_principal(host, keep_waiting, &grant->token, err));
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL(ACCOUNT_PATH "token?scopes="));
    sl_percent_encode(&path, sl_text(SL_GOOGLE_SCOPE), sl_is_unreserved);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(get_from_account(host, sl_buffer_text(&path), keep_waiting, &reply, err));
    return sl_reply_read_token(sl_buffer_bytes(&reply.body), grant, err);
}

/* Finding and using credentials -----------------------------------------------------------------*/

/* NULL if it is unset or empty. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* Owns: the caller. */
static char *gcloud_file(void) {
    const char *directory = variable("CLOUDSDK_CONFIG"), *home = variable("HOME");
    if (directory != NULL)
        return sl_format("%s/" GCLOUD_FILE, directory);
    struct passwd user, *found = NULL;
    char strings[4096];
    if (home == NULL && getpwuid_r(geteuid(), &user, strings, sizeof strings, &found) == 0 &&
        found != NULL)
        home = user.pw_dir;
    return sl_format("%s/.config/gcloud/" GCLOUD_FILE, home != NULL ? home : "");
}

static const char *metadata_host(void) {
    const char *host = variable("GCE_METADATA_HOST");
    if (host == NULL)
        host = variable("GCE_METADATA_ROOT");
    return host != NULL ? host : "metadata.google.internal";
}

/* False for what looks like the credentials themselves, given where their path belongs. */
static bool is_credentials_path(const char *text) {
    /* How secrets look: JSON in base64, a PEM key, an access token and a refresh token. */
    static const char *const secret_starts[] = {"eyJ", "ewog", "ew0K", "-----", "ya29.", "1//"};
    for (size_t i = 0; i < SL_COUNT(secret_starts); i++)
        if (sl_bytes_start_with(sl_text(text), sl_text(secret_starts[i])))
            return false;
    return *text != '{' && strpbrk(text, "\"\n") == NULL;
}

static sl_status use_file(const char *path, const char *named_by, sl_origin *origin,
                          sl_error *err) {
    if (!is_credentials_path(path))
        return sl_fail(err, SL_FATAL,
                       "%s must be the path of a file, but seems to hold a secret itself; put that "
                       "in a file",
                       named_by);
    origin->file = sl_strdup(path);
    origin->description = sl_format("%s (%s)", path, named_by);
    return SL_OK;
}

static sl_status use_metadata_server(sl_keep_waiting *keep_waiting, sl_origin *origin,
                                     sl_error *err) {
    const char *host = metadata_host(), *skip = variable("NO_GCE_CHECK");
    if (skip != NULL && strcasecmp(skip, "true") == 0)
        return sl_fail(err, SL_FATAL, "NO_GCE_CHECK rules out the metadata server");
    if (probe(host, keep_waiting, err) != SL_OK)
        return sl_fail(err, err->status, "no metadata server answers at %s (%s)", host,
                       err->message);
    origin->metadata_host = sl_strdup(host);
    origin->description = sl_format("the metadata server at %s", host);
    return SL_OK;
}

sl_status sl_discovery_find(const char *path, const char *json, sl_keep_waiting *keep_waiting,
                            sl_origin *origin, sl_error *err) {
    if (json != NULL) {
        origin->json = sl_strdup(json);
        origin->description = sl_strdup("the credentials_json setting");
        return SL_OK;
    }
    if (path != NULL)
        return use_file(path, "the credentials setting", origin, err);
    if (variable(FILE_VARIABLE) != NULL)
        return use_file(variable(FILE_VARIABLE), FILE_VARIABLE, origin, err);
    SL_AUTO_FREE char *login = gcloud_file();
    if (access(login, F_OK) == 0)
        return use_file(login, "gcloud's login", origin, err);
    const char *absence = errno == EACCES ? "is out of this user's reach" : "does not exist";
    if (use_metadata_server(keep_waiting, origin, err) == SL_OK)
        return SL_OK;
    return sl_fail(
        err, err->status,
        "found no Google credentials: %s, neither the credentials setting nor " FILE_VARIABLE
        " is set, and %s %s. Name a credentials file in either, or run `gcloud auth "
        "application-default login`",
        err->message, login, absence);
}

static sl_status exchange(const sl_credentials *credentials, sl_keep_waiting *keep_waiting,
                          sl_grant *grant, sl_error *err) {
    sl_token *token = &grant->token;
    snprintf(token->principal, sizeof token->principal, "%.*s", SL_SPAN(credentials->principal));
    if (credentials->quota_project != NULL)
        snprintf(token->quota_project, sizeof token->quota_project, "%s",
                 credentials->quota_project);
    return sl_token_exchange_run(credentials, keep_waiting, grant, err);
}

static sl_status fetch_with_file(const char *path, sl_keep_waiting *keep_waiting, sl_grant *grant,
                                 sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_AUTO(sl_credentials_free) sl_credentials credentials = {0};
    SL_TRY(sl_read_file(path, SL_CREDENTIALS_MAX_BYTES, &text, err));
    SL_TRY(sl_credentials_parse(sl_buffer_bytes(&text), &credentials, err));
    return exchange(&credentials, keep_waiting, grant, err);
}

static sl_status fetch_with_json(const char *json, sl_keep_waiting *keep_waiting, sl_grant *grant,
                                 sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer decoded = {0};
    SL_AUTO(sl_credentials_free) sl_credentials credentials = {0};
    sl_bytes text = sl_bytes_trim(sl_text(json));
    if (text.size > SL_CREDENTIALS_MAX_BYTES)
        return sl_fail(err, SL_FATAL, "it is over %d KiB", SL_CREDENTIALS_MAX_BYTES >> 10);
    if (sl_base64_decode(&decoded, text))
        text = sl_buffer_bytes(&decoded);
    if (sl_credentials_parse(text, &credentials, err) != SL_OK)
        return sl_wrap(err, "it must be what a credentials file holds, as it is or in base64");
    /* The text may have come through the admin API, whose users may not read the worker's files. */
    if (credentials.account.kind == SL_ACCOUNT_EXTERNAL)
        return sl_fail(err, SL_FATAL,
                       "an external_account reads files and URLs, so it is taken only from a file; "
                       "save it as one, and name that in credentials");
    return exchange(&credentials, keep_waiting, grant, err);
}

sl_status sl_discovery_fetch(const sl_origin *origin, sl_keep_waiting *keep_waiting,
                             sl_grant *grant, sl_error *err) {
    const char *project = variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    if (project != NULL && !sl_is_project(sl_text(project)))
        return sl_fail(err, SL_FATAL, "GOOGLE_CLOUD_QUOTA_PROJECT is not a project's id or number");
    sl_status status =
        origin->file != NULL ? fetch_with_file(origin->file, keep_waiting, grant, err)
        : origin->json != NULL
            ? fetch_with_json(origin->json, keep_waiting, grant, err)
            : fetch_from_metadata_server(origin->metadata_host, keep_waiting, grant, err);
    if (status != SL_OK)
        return sl_wrap(err, "Google credentials from %s", origin->description);
    if (project != NULL)
        snprintf(grant->token.quota_project, sizeof grant->token.quota_project, "%s", project);
    return SL_OK;
}

void sl_origin_free(sl_origin *origin) {
    free(origin->file);
    free(origin->json);
    free(origin->metadata_host);
    free(origin->description);
    *origin = (sl_origin){0};
}
