#include "rpc/auth/discovery.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/os/file.h"
#include "rpc/auth/metadata_server.h"
#include "rpc/auth/syntax.h"

#define FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define GCLOUD_FILE "application_default_credentials.json"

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

static sl_status use_file(const char *path, const char *named_by, sl_origin *origin,
                          sl_error *err) {
    if (!sl_is_credentials_path(path))
        return sl_fail(err, SL_FATAL,
                       "%s must be the path of a file, but seems to hold a secret itself; put that "
                       "in a file",
                       named_by);
    origin->file = sl_strdup(path);
    origin->description = sl_format("%s (%s)", path, named_by);
    return SL_OK;
}

static sl_status use_metadata_server(sl_cancellation cancellation, sl_origin *origin,
                                     sl_error *err) {
    const char *host = metadata_host(), *skip = variable("NO_GCE_CHECK");
    if (skip != NULL && strcasecmp(skip, "true") == 0)
        return sl_fail(err, SL_FATAL, "NO_GCE_CHECK rules out the metadata server");
    if (sl_metadata_server_probe(host, cancellation, err) != SL_OK)
        return sl_fail(err, SL_FATAL, "no metadata server answers at %s (%s)", host, err->message);
    origin->metadata_host = sl_strdup(host);
    origin->description = sl_format("the metadata server at %s", host);
    return SL_OK;
}

sl_status sl_discovery_find(const char *path, sl_cancellation cancellation, sl_origin *origin,
                            sl_error *err) {
    if (path != NULL)
        return use_file(path, "the credentials setting", origin, err);
    if (variable(FILE_VARIABLE) != NULL)
        return use_file(variable(FILE_VARIABLE), FILE_VARIABLE, origin, err);
    SL_AUTO_FREE char *login = gcloud_file();
    if (access(login, F_OK) == 0)
        return use_file(login, "gcloud's login", origin, err);
    const char *absence = errno == EACCES ? "is out of this user's reach" : "does not exist";
    if (use_metadata_server(cancellation, origin, err) == SL_OK)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "found no Google credentials: neither the credentials setting nor " FILE_VARIABLE
                   " is set, %s %s, and %s. Name a credentials file in either, or run `gcloud auth "
                   "application-default login`",
                   login, absence, err->message);
}

static sl_status fetch_with_file(const char *path, sl_cancellation cancellation, sl_grant *grant,
                                 sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_AUTO(sl_credentials_free) sl_credentials credentials = {0};
    SL_TRY(sl_read_file(path, SL_CREDENTIALS_MAX_BYTES, &text, err));
    SL_TRY(sl_credentials_parse(sl_buffer_bytes(&text), &credentials, err));
    sl_token *token = &grant->token;
    snprintf(token->principal, sizeof token->principal, "%.*s", SL_SPAN(credentials.principal));
    if (credentials.quota_project != NULL)
        snprintf(token->quota_project, sizeof token->quota_project, "%s",
                 credentials.quota_project);
    return sl_token_exchange_run(&credentials, cancellation, grant, err);
}

sl_status sl_discovery_fetch(const sl_origin *origin, sl_cancellation cancellation, sl_grant *grant,
                             sl_error *err) {
    const char *project = variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    if (project != NULL && !sl_is_project(sl_text(project)))
        return sl_fail(err, SL_FATAL, "GOOGLE_CLOUD_QUOTA_PROJECT is not a project's id or number");
    sl_status status =
        origin->file != NULL
            ? fetch_with_file(origin->file, cancellation, grant, err)
            : sl_metadata_server_fetch(origin->metadata_host, cancellation, grant, err);
    if (status != SL_OK)
        return sl_wrap(err, "Google credentials from %s", origin->description);
    if (project != NULL)
        snprintf(grant->token.quota_project, sizeof grant->token.quota_project, "%s", project);
    return SL_OK;
}

void sl_origin_free(sl_origin *origin) {
    free(origin->file);
    free(origin->metadata_host);
    free(origin->description);
    *origin = (sl_origin){0};
}
