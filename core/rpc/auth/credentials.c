#include "rpc/auth/credentials.h"

#include "base/json/document.h"
#include "rpc/auth/syntax.h"

enum { DEFAULT_LIFETIME_S = 3600, MAX_LIFETIME_S = 12 * 3600, MAX_TYPE_BYTES = 48 };

/* NULL for a member that is absent or null. */
static json_t *member(const json_t *object, const char *name) {
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* Leaves *text alone if the member is absent or empty. */
static sl_status optional(const json_t *object, const char *name, const char **text,
                          sl_error *err) {
    const json_t *value = member(object, name);
    if (value != NULL && !json_is_string(value))
        return sl_fail(err, SL_FATAL, "%s must be a string", name);
    if (json_string_length(value) > 0)
        *text = json_string_value(value);
    return SL_OK;
}

static sl_status required(const json_t *object, const char *name, const char **text,
                          sl_error *err) {
    SL_TRY(optional(object, name, text, err));
    return *text != NULL ? SL_OK : sl_fail(err, SL_FATAL, "%s is missing", name);
}

static sl_status read_service_account(const json_t *object, sl_account *account, sl_error *err) {
    const char *universe = "googleapis.com";
    SL_TRY(optional(object, "universe_domain", &universe, err));
    if (strcmp(universe, "googleapis.com") != 0)
        return sl_fail(err, SL_FATAL,
                       "a key whose universe_domain is not googleapis.com is not supported");
    SL_TRY(required(object, "client_email", &account->email, err));
    SL_TRY(required(object, "private_key", &account->private_key, err));
    SL_TRY(optional(object, "private_key_id", &account->private_key_id, err));
    account->token_url = SL_GOOGLE_TOKEN_URL;
    return optional(object, "token_uri", &account->token_url, err);
}

static sl_status read_refresh_token(const json_t *object, sl_account *account, sl_error *err) {
    SL_TRY(required(object, "client_id", &account->client_id, err));
    SL_TRY(required(object, "client_secret", &account->client_secret, err));
    return required(object, "refresh_token", &account->refresh_token, err);
}

static sl_status read_user(const json_t *object, sl_account *account, sl_error *err) {
    SL_TRY(read_refresh_token(object, account, err));
    SL_TRY(optional(object, "account", &account->email, err));
    account->token_url = SL_GOOGLE_TOKEN_URL;
    return optional(object, "token_uri", &account->token_url, err);
}

static sl_status read_external_user(const json_t *object, sl_account *account, sl_error *err) {
    SL_TRY(read_refresh_token(object, account, err));
    return required(object, "token_url", &account->token_url, err);
}

static bool is_header_table(json_t *headers) {
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(headers) && json_object_size(headers) <= SL_SUBJECT_MAX_HEADERS;
}

static sl_status read_subject_source(const json_t *object, sl_subject_source *source,
                                     sl_error *err) {
    const char *unsupported = member(object, "environment_id") != NULL ? "AWS (environment_id)"
                              : member(object, "executable") != NULL   ? "an executable"
                              : member(object, "certificate") != NULL  ? "a certificate"
                                                                       : NULL;
    if (unsupported != NULL)
        return sl_fail(err, SL_FATAL,
                       "%s is not supported; have an OIDC or SAML token put in a file, or served "
                       "at a URL",
                       unsupported);
    SL_TRY(optional(object, "file", &source->file, err));
    SL_TRY(optional(object, "url", &source->url, err));
    if (source->file == NULL && source->url == NULL)
        return sl_fail(err, SL_FATAL, "file or url is missing");
    source->headers = member(object, "headers");
    if (source->headers != NULL && !is_header_table(source->headers))
        return sl_fail(err, SL_FATAL, "headers must be an object of at most %d strings",
                       SL_SUBJECT_MAX_HEADERS);

    const json_t *format = member(object, "format");
    const char *type = "text";
    SL_TRY(optional(format, "type", &type, err));
    if (strcmp(type, "json") == 0)
        return required(format, "subject_token_field_name", &source->field, err);
    return strcmp(type, "text") == 0 ? SL_OK
                                     : sl_fail(err, SL_FATAL, "format.type must be text or json");
}

static sl_status read_external(const json_t *object, sl_account *account, sl_error *err) {
    if (read_subject_source(member(object, "credential_source"), &account->subject, err) != SL_OK)
        return sl_wrap(err, "credential_source");
    SL_TRY(required(object, "audience", &account->audience, err));
    SL_TRY(required(object, "subject_token_type", &account->subject_type, err));
    SL_TRY(required(object, "token_url", &account->token_url, err));
    SL_TRY(optional(object, "client_id", &account->client_id, err));
    SL_TRY(optional(object, "client_secret", &account->client_secret, err));
    return optional(object, "workforce_pool_user_project", &account->workforce_project, err);
}

static const struct {
    const char *name;
    sl_status (*read)(const json_t *object, sl_account *account, sl_error *err);
} account_types[] = {
    [SL_ACCOUNT_SERVICE] = {"service_account", read_service_account},
    [SL_ACCOUNT_USER] = {"authorized_user", read_user},
    [SL_ACCOUNT_EXTERNAL] = {"external_account", read_external},
    [SL_ACCOUNT_EXTERNAL_USER] = {"external_account_authorized_user", read_external_user},
};

static sl_status read_quota_project(const json_t *object, const char **project, sl_error *err) {
    SL_TRY(optional(object, "quota_project_id", project, err));
    if (*project != NULL && !sl_is_project(sl_text(*project)))
        return sl_fail(err, SL_FATAL, "quota_project_id is not a project's id or number");
    return SL_OK;
}

static sl_status read_account(const json_t *object, sl_account *account, sl_error *err) {
    const char *type = NULL;
    SL_TRY(required(object, "type", &type, err));
    SL_TRY(read_quota_project(object, &account->quota_project, err));
    for (size_t kind = 0; kind < SL_COUNT(account_types); kind++) {
        if (strcmp(type, account_types[kind].name) == 0) {
            account->kind = (sl_account_kind)kind;
            return account_types[kind].read(object, account, err);
        }
    }
    size_t length = strspn(type, "abcdefghijklmnopqrstuvwxyz_");
    return sl_fail(err, SL_FATAL,
                   "type \"%s\" is not supported; use a service_account, an authorized_user or an "
                   "external_account, directly or as the source of an impersonated_service_account",
                   type[length] == '\0' && length <= MAX_TYPE_BYTES ? type : "...");
}

/* The account in .../serviceAccounts/ACCOUNT:generateAccessToken, or nothing. */
static sl_bytes impersonated_account(const char *url) {
    const char *slash = strrchr(url, '/');
    const char *end = slash != NULL ? strstr(slash, ":generateAccessToken") : NULL;
    return end != NULL ? (sl_bytes){slash + 1, (size_t)(end - slash - 1)} : SL_LITERAL("");
}

static bool is_string_array(const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return false;
    return json_is_array(array);
}

static sl_status read_impersonation(const json_t *object, sl_impersonation *impersonation,
                                    sl_error *err) {
    SL_TRY(optional(object, "service_account_impersonation_url", &impersonation->url, err));
    if (impersonation->url != NULL && impersonated_account(impersonation->url).size == 0)
        return sl_fail(err, SL_FATAL,
                       "service_account_impersonation_url must end in /EMAIL:generateAccessToken");
    impersonation->delegates = member(object, "delegates");
    if (impersonation->delegates != NULL && !is_string_array(impersonation->delegates))
        return sl_fail(err, SL_FATAL, "delegates must be an array of strings");

    const json_t *lifetime =
        member(member(object, "service_account_impersonation"), "token_lifetime_seconds");
    impersonation->lifetime_s = DEFAULT_LIFETIME_S;
    if (lifetime != NULL &&
        (!sl_read_seconds(lifetime, &impersonation->lifetime_s) || impersonation->lifetime_s < 1 ||
         impersonation->lifetime_s > MAX_LIFETIME_S))
        return sl_fail(err, SL_FATAL, "token_lifetime_seconds must be from 1 to %d",
                       MAX_LIFETIME_S);
    return SL_OK;
}

static sl_status read_impersonated(const json_t *object, sl_credentials *credentials,
                                   sl_error *err) {
    const json_t *source = member(object, "source_credentials");
    if (read_account(source, &credentials->account, err) != SL_OK)
        return sl_wrap(err, "source_credentials");
    if (member(source, "service_account_impersonation_url") != NULL)
        return sl_fail(err, SL_FATAL,
                       "source_credentials: a source that itself impersonates is not supported; "
                       "list the accounts in between as delegates");
    SL_TRY(required(object, "service_account_impersonation_url", &credentials->impersonation.url,
                    err));
    return read_impersonation(object, &credentials->impersonation, err);
}

sl_status sl_credentials_parse(sl_bytes text, sl_credentials *credentials, sl_error *err) {
    sl_json_flaw flaw;
    const json_t *document = credentials->document = sl_json_document_read(text, &flaw);
    if (document == NULL)
        return sl_fail(
            err, SL_FATAL,
            "not valid JSON at line %d, column %d (%s); use the file as Google issued it",
            flaw.line, flaw.column, flaw.cause);
    SL_TRY(required(document, "type", &credentials->type, err));
    SL_TRY(read_quota_project(document, &credentials->quota_project, err));

    if (strcmp(credentials->type, "impersonated_service_account") == 0) {
        SL_TRY(read_impersonated(document, credentials, err));
    } else {
        SL_TRY(read_account(document, &credentials->account, err));
        if (credentials->account.kind == SL_ACCOUNT_EXTERNAL)
            SL_TRY(read_impersonation(document, &credentials->impersonation, err));
    }

    const char *url = credentials->impersonation.url, *email = credentials->account.email;
    sl_bytes principal =
        url != NULL ? impersonated_account(url) : sl_text(email != NULL ? email : "");
    credentials->principal = sl_is_principal(principal) ? principal : SL_LITERAL("");
    return SL_OK;
}

void sl_credentials_free(sl_credentials *credentials) {
    json_decref(credentials->document);
}
