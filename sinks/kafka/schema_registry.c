#include "schema_registry.h"

#include <inttypes.h>
#include <poll.h>

#include "base/json/document.h"
#include "base/json/writer.h"
#include "base/os/clock.h"
#include "rules/names.h"
#include "rules/schema_diff.h"

#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"

enum { PROXY_UNAUTHORIZED = 407, TOO_MANY_REQUESTS = 429 };
enum { RATE_LIMIT_PAUSE_MS = 250 };
enum { SUBJECT_NOT_FOUND = 40401, SCHEMA_NOT_FOUND = 40403 };
enum { SCHEMA_INVALID = 42201, SCHEMA_TOO_LARGE = 42209 };
enum { MAX_REASON_BYTES = 600 };

typedef struct answer {
    long status;
    json_t *body; /* NULL if it is not JSON. */
    char *proxy;  /* As in sl_http_reply. */
} answer;

static void answer_free(answer *self) {
    json_decref(self->body);
    free(self->proxy);
    *self = (answer){0};
}

void schema_registry_disconnect(registry_client *client) {
    if (client->connection != NULL)
        sl_http_connection_free(client->connection);
    client->connection = NULL;
}

static bool keep_waiting(void *argument) {
    const kafka_context *context = argument;
    return !context->host->interrupted(context->host_context);
}

/* `token` may be NULL. */
static sl_status exchange(const kafka_context *context, registry_client *client, const char *path,
                          sl_bytes body, const sl_token *token, answer *out, sl_error *err) {
    const registry_config *config = &context->config->registry;
    sl_bytes base = sl_text(config->url);
    while (base.data[base.size - 1] == '/')
        base.size--;
    SL_AUTO_FREE char *url = sl_format("%.*s%s", SL_SPAN(base), path);
    SL_AUTO_FREE char *bearer =
        token != NULL ? sl_format("Authorization: Bearer %s", token->access_token) : NULL;
    SL_AUTO_FREE char *project = token != NULL && *token->quota_project != '\0'
                                     ? sl_format("X-Goog-User-Project: %s", token->quota_project)
                                     : NULL;
    if (client->connection == NULL)
        client->connection = sl_http_connection_new();
    sl_http_request request = {
        .url = url,
        .headers = {"Accept: " MEDIA_TYPE, "Content-Type: " MEDIA_TYPE, bearer, project},
        .body = body,
        .user = config->user,
        .password = config->password,
        .ca_file = config->ca_file,
        .certificate_file = config->certificate_file,
        .key_file = config->key_file,
        .connection = client->connection,
        .timeout_ms = context->config->timeout_ms,
        .keep_waiting = keep_waiting,
        .context = (void *)context};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_http_send(&request, &reply, err));
    const char *text = sl_buffer_text(&reply.body);
    /* Messages quote the answer, so one that repeats the token is dropped. */
    bool is_safe = token == NULL || strstr(text, token->access_token) == NULL;
    *out = (answer){reply.status, is_safe ? json_loads(text, 0, NULL) : NULL, reply.proxy};
    reply.proxy = NULL;
    return SL_OK;
}

static sl_status get_token(const kafka_context *context, const char *rejected, sl_token *token,
                           sl_error *err) {
    const kafka_config *config = context->config;
    const char *credentials =
        config->registry.credentials != NULL ? config->registry.credentials : config->credentials;
    return context->host->google_token(context->host_context, credentials, rejected, token,
                                       sizeof *token, err);
}

/* A token that is refused is replaced once. */
static sl_status ask_signed_in(const kafka_context *context, registry_client *client,
                               const char *path, sl_bytes body, answer *out, sl_error *err) {
    if (!context->config->registry.google_auth)
        return exchange(context, client, path, body, NULL, out, err);
    sl_token token;
    SL_TRY(get_token(context, NULL, &token, err));
    SL_TRY(exchange(context, client, path, body, &token, out, err));
    if (out->status != HTTP_UNAUTHORIZED)
        return SL_OK;
    answer_free(out);
    SL_AUTO_FREE char *rejected = sl_strdup(token.access_token);
    SL_TRY(get_token(context, rejected, &token, err));
    return exchange(context, client, path, body, &token, out, err);
}

/* Waits out a rate limit, for as long as the timeout. The next attempt of a sink that failed would
 * ask about every schema again, and meet the limit at the same place. */
static sl_status ask(const kafka_context *context, registry_client *client, const char *path,
                     sl_bytes body, answer *out, sl_error *err) {
    for (int64_t deadline_ms = sl_clock_ms() + context->config->timeout_ms;;) {
        SL_TRY(ask_signed_in(context, client, path, body, out, err));
        if (out->status != TOO_MANY_REQUESTS || sl_clock_ms() >= deadline_ms ||
            !keep_waiting((void *)context))
            return SL_OK;
        answer_free(out);
        poll(NULL, 0, RATE_LIMIT_PAUSE_MS);
    }
}

/* The error in Confluent's form or in Google's. NULL for any other, which no registry has sent. */
static const json_t *error_in(const answer *reply) {
    const json_t *google = json_object_get(reply->body, "error");
    return json_object_get(reply->body, "error_code") != NULL ? reply->body
           : json_object_get(google, "status") != NULL        ? google
                                                              : NULL;
}

static const char *reason_of(const answer *reply) {
    const json_t *error = error_in(reply);
    const char *reason =
        json_string_value(json_object_get(error != NULL ? error : reply->body, "message"));
    return reason != NULL ? reason : "no reason given";
}

static bool lacks_a_right(const answer *reply) {
    return reply->status == HTTP_FORBIDDEN && error_in(reply) != NULL;
}

static const char *remedy(const registry_config *config, const answer *reply) {
    switch (reply->status) {
    case HTTP_UNAUTHORIZED:
        return config->google_auth
                   ? ". Check the Google credentials, and the URL in schema_registry"
                   : ". Check schema_registry_user and schema_registry_password. For Google's "
                     "registry, set schema_registry_google_auth = true instead";
    case HTTP_FORBIDDEN:
        return lacks_a_right(reply)
                   ? ". Give the account the right to this subject"
                   : ". That is no registry's answer, so a proxy or gateway in front of it has "
                     "refused. Have that let the requests through, or correct schema_registry";
    case HTTP_NOT_FOUND:
        return ". Check the URL in schema_registry";
    default:
        return "";
    }
}

static sl_status fail_refused(const kafka_context *context, const answer *reply, sl_error *err) {
    sl_status status = sl_http_status_is_transient(reply->status) ? SL_RETRY : SL_FATAL;
    bool could_be_the_proxys = reply->status == HTTP_FORBIDDEN ||
                               reply->status == PROXY_UNAUTHORIZED || status == SL_RETRY;
    if (reply->proxy != NULL && could_be_the_proxys && error_in(reply) == NULL)
        return sl_fail(err, status,
                       "%s refused (HTTP %ld). Have it let the requests through, or add the "
                       "registry's host to no_proxy",
                       reply->proxy, reply->status);
    return sl_fail(err, status, "refused (HTTP %ld): %.1200s%s", reply->status, reason_of(reply),
                   remedy(&context->config->registry, reply));
}

/* What the registry holds against one schema, as opposed to the account or the request. */
typedef struct objection {
    const char *fault, *remedy;
} objection;

/* Its fault is NULL if the answer is not about the schema. */
static objection objection_in(const answer *reply) {
    json_int_t code = json_integer_value(json_object_get(reply->body, "error_code"));
    if (reply->status == HTTP_CONFLICT)
        return (objection){"incompatible", "Change the subject's compatibility level, or choose "
                                           "another topic or subject_strategy"};
    if (code == SUBJECT_NOT_FOUND || code == SCHEMA_NOT_FOUND)
        return (objection){"not registered",
                           "Register the schema, or set auto_register_schemas = true"};
    if (code == SCHEMA_INVALID || code == SCHEMA_TOO_LARGE)
        return (objection){code == SCHEMA_INVALID ? "invalid" : "too large",
                           "Leave columns out with exclude_columns"};
    return (objection){0};
}

static char *subject_path(const char *subject, const char *rest) {
    sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL("/subjects/"));
    names_add_escaped(&path, subject);
    sl_buffer_add(&path, sl_text(rest));
    return sl_buffer_text(&path);
}

static sl_status ask_for_latest(const kafka_context *context, registry_client *client,
                                const char *subject, answer *reply, sl_error *err) {
    SL_AUTO_FREE char *path = subject_path(subject, "/versions/latest");
    return ask(context, client, path, (sl_bytes){0}, reply, err);
}

/* The refusal stands without this, so a failure only makes its reason shorter. */
static void explain_columns(const kafka_context *context, registry_client *client,
                            const char *subject, sl_bytes schema, sl_buffer *out) {
    SL_AUTO(answer_free) answer reply = {0};
    sl_error ignored;
    if (ask_for_latest(context, client, subject, &reply, &ignored) != SL_OK)
        return;
    const char *latest = json_string_value(json_object_get(reply.body, "schema"));
    if (latest != NULL)
        schema_diff_explain(sl_text(latest), schema, out);
}

/* Ends between two characters, since a dead letter keeps it as JSON. */
static sl_bytes start_of(const char *reason) {
    size_t size = strnlen(reason, MAX_REASON_BYTES);
    while (((unsigned char)reason[size] & 0xc0) == 0x80)
        size--;
    return (sl_bytes){reason, size};
}

/* The registry's own words can be long, and come last so that a cut loses the least. */
static void explain(const kafka_context *context, registry_client *client, const char *subject,
                    sl_bytes schema, const answer *reply, sl_buffer *out) {
    objection found = objection_in(reply);
    sl_buffer_printf(out, "schema registry %s: subject %s: the schema is %s (HTTP %ld)",
                     context->config->registry.url, subject, found.fault, reply->status);
    explain_columns(context, client, subject, schema, out);
    sl_buffer_printf(out, ". %s. The registry says: %.*s", found.remedy,
                     SL_SPAN(start_of(reason_of(reply))));
}

static sl_status find_id(const kafka_context *context, registry_client *client, const char *subject,
                         sl_bytes schema, uint32_t *id, sl_buffer *refusal, sl_error *err) {
    SL_AUTO_FREE char *path =
        subject_path(subject, context->config->registry.auto_register ? "/versions" : "");
    SL_AUTO(sl_buffer_free) sl_buffer body = {0};
    sl_buffer_add(&body, SL_LITERAL("{\"schema\":"));
    sl_json_add_string(&body, schema);
    sl_buffer_add_char(&body, '}');

    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(context, client, path, sl_buffer_bytes(&body), &reply, err));
    if (objection_in(&reply).fault != NULL) {
        explain(context, client, subject, schema, &reply, refusal);
        return SL_OK;
    }
    if (reply.status != HTTP_OK)
        return fail_refused(context, &reply, err);
    const json_t *number = json_object_get(reply.body, "id");
    if (!json_is_integer(number) || json_integer_value(number) < 0 ||
        json_integer_value(number) > INT32_MAX)
        return sl_fail(err, SL_FATAL,
                       "the answer has no schema id. Check the URL in schema_registry");
    *id = (uint32_t)json_integer_value(number);
    return SL_OK;
}

static sl_status blame_subject(const kafka_context *context, const char *subject, sl_error *err) {
    return sl_wrap(err, "schema registry %s: subject %s", context->config->registry.url, subject);
}

sl_status schema_registry_find_id(const kafka_context *context, registry_client *client,
                                  const char *subject, sl_bytes schema, uint32_t *id,
                                  sl_buffer *refusal, sl_error *err) {
    if (find_id(context, client, subject, schema, id, refusal, err) != SL_OK)
        return blame_subject(context, subject, err);
    return SL_OK;
}

sl_status schema_registry_find_latest(const kafka_context *context, registry_client *client,
                                      const char *subject, subject_version *latest, sl_error *err) {
    SL_AUTO(answer_free) answer reply = {0};
    if (ask_for_latest(context, client, subject, &reply, err) != SL_OK)
        return blame_subject(context, subject, err);
    *latest = subject_version_read(reply.status == HTTP_OK ? reply.body : NULL);
    if (reply.status == HTTP_OK || reply.status == HTTP_NOT_FOUND)
        return SL_OK;
    if (fail_refused(context, &reply, err) == SL_RETRY)
        return blame_subject(context, subject, err);
    context->host->log(context->host_context, SL_LOG_WARN,
                       "cannot read the latest version of subject %s, which may therefore stay "
                       "behind the table's schema: %s",
                       subject, err->message);
    return SL_OK;
}

static sl_status find_schema(const kafka_context *context, registry_client *client, uint32_t id,
                             sl_buffer *schema, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("/schemas/ids/%" PRIu32, id);
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(context, client, path, (sl_bytes){0}, &reply, err));
    if (reply.status != HTTP_OK)
        return fail_refused(context, &reply, err);
    sl_buffer_add(schema, sl_text(sl_member_text(reply.body, "schema")));
    return schema->size > 0 ? SL_OK
                            : sl_fail(err, SL_FATAL,
                                      "the answer has no schema. Check the URL in schema_registry");
}

sl_status schema_registry_find_schema(const kafka_context *context, registry_client *client,
                                      uint32_t id, sl_buffer *schema, sl_error *err) {
    if (find_schema(context, client, id, schema, err) != SL_OK)
        return sl_wrap(err, "schema registry %s: schema %" PRIu32, context->config->registry.url,
                       id);
    return SL_OK;
}

static sl_status list_subjects(const kafka_context *context, sl_error *err) {
    SL_AUTO(schema_registry_disconnect) registry_client client = {0};
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(context, &client, "/subjects", (sl_bytes){0}, &reply, err));
    /* An account may have the right to its own subjects and not to the list. */
    if (reply.status != HTTP_OK)
        return lacks_a_right(&reply) ? SL_OK : fail_refused(context, &reply, err);
    if (!json_is_array(reply.body))
        return sl_fail(err, SL_FATAL,
                       "the answer is not a list of subjects. Check the URL in schema_registry");
    return SL_OK;
}

sl_status schema_registry_check(const kafka_context *context, sl_error *err) {
    if (list_subjects(context, err) != SL_OK)
        return sl_wrap(err, "schema registry %s", context->config->registry.url);
    return SL_OK;
}
