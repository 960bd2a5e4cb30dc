#include "client.h"

#include <unistd.h>

#include "base/backoff.h"
#include "base/json/document.h"
#include "base/os/clock.h"
#include "rpc/http/url.h"

#define REST_EMULATOR "BIGQUERY_EMULATOR_HOST"
#define STORAGE_EMULATOR "BIGQUERY_STORAGE_EMULATOR_HOST"

enum { MAX_ATTEMPTS = 5, FIRST_PAUSE_MS = 200, LONGEST_PAUSE_MS = 4000, NAP_MS = 50 };
enum { SILENCE_MS = 5000, LONGEST_WAIT_MS = 60000 }; /* A wait beyond the first is trouble. */

sl_status client_validate(const bigquery_config *config, sl_error *err) {
    SL_TRY(sl_google_check_endpoint("endpoint", config->endpoint, err));
    return sl_google_check_endpoint("rest_endpoint", config->rest_endpoint, err);
}

static char *dataset_url(const bigquery_config *config, const char *emulator) {
    if (emulator != NULL)
        return sl_format("%s%.*s/bigquery/v2/%s", strstr(emulator, "://") != NULL ? "" : "http://",
                         SL_SPAN(sl_without_final_slashes(emulator)), config->dataset);
    return sl_format("https://%s/bigquery/v2/%s",
                     config->rest_endpoint != NULL ? config->rest_endpoint
                                                   : "bigquery.googleapis.com",
                     config->dataset);
}

sl_status client_open(bigquery_client *client, bigquery_context context, sl_error *err) {
    const bigquery_config *config = context.config;
    const char *rest_emulator = sl_google_emulator(REST_EMULATOR);
    sl_google_service_setup setup = {.host = context.host,
                                     .context = context.host_context,
                                     .endpoint = config->endpoint != NULL
                                                     ? config->endpoint
                                                     : "bigquerystorage.googleapis.com:443",
                                     .emulator = sl_google_emulator(STORAGE_EMULATOR),
                                     .ca_file = config->ca_file,
                                     .credentials = config->credentials};
    if ((rest_emulator == NULL) != (setup.emulator == NULL))
        return sl_fail(err, SL_FATAL,
                       "set both " REST_EMULATOR " and " STORAGE_EMULATOR
                       ", or neither, since half of the requests would go to BigQuery itself");
    *client = (bigquery_client){.context = context,
                                .dataset_url = dataset_url(config, rest_emulator),
                                .connection = sl_http_connection_new()};
    return sl_google_service_open(setup, &client->storage, err);
}

void client_close(bigquery_client *client) {
    sl_google_service_close(&client->storage);
    if (client->connection != NULL)
        sl_http_connection_free(client->connection);
    free(client->dataset_url);
}

static const char *account_of(const bigquery_client *client) {
    const char *principal = client->storage->token.principal;
    return *principal != '\0' ? principal : "the account";
}

sl_status client_fail_unauthenticated(const bigquery_client *client, sl_error *err) {
    return sl_fail(err, SL_FATAL, "a renewed token for %s was refused too; check the credentials",
                   account_of(client));
}

sl_status client_fail_denied(const bigquery_client *client, const char *permission, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "%s lacks the permission %s; grant it roles/bigquery.dataEditor on %s",
                   account_of(client), permission, client->context.config->dataset);
}

/* REST -----------------------------------------------------------------------------------------*/

void rest_reply_free(rest_reply *reply) {
    json_decref(reply->body);
    *reply = (rest_reply){0};
}

static void report_trouble(bigquery_client *client, const char *cause) {
    if (cause != NULL || client->is_troubled)
        client->context.host->report_trouble(client->context.host_context, cause);
    client->is_troubled = cause != NULL;
}

static bool keep_waiting(void *untyped) {
    bigquery_client *client = untyped;
    const bigquery_context *context = &client->context;
    if (!client->is_troubled && sl_clock_ms() - client->asked_ms > SILENCE_MS)
        report_trouble(client, "no answer from BigQuery's REST API");
    return !context->host->interrupted(context->host_context);
}

static char *header(const char *name, const char *value) {
    return value != NULL && *value != '\0' ? sl_format("%s: %s", name, value) : NULL;
}

static sl_status exchange(bigquery_client *client, const rest_request *request,
                          sl_http_reply *reply, sl_error *err) {
    sl_google_service *service = client->storage;
    const bigquery_config *config = client->context.config;
    SL_TRY(sl_google_service_authorize(service, err));
    SL_AUTO_FREE char *url = sl_format("%s%s", client->dataset_url, request->path);
    SL_AUTO_FREE char *body =
        request->body != NULL ? json_dumps(request->body, JSON_COMPACT) : NULL;
    SL_AUTO_FREE char *authorization = header("Authorization", service->authorization.data);
    SL_AUTO_FREE char *project = header("X-Goog-User-Project", service->token.quota_project);
    SL_AUTO_FREE char *condition = header("If-Match", request->etag);
    sl_http_request http = {.url = url,
                            .method = request->method,
                            .headers = {authorization, project, condition,
                                        body != NULL ? "Content-Type: application/json" : NULL},
                            .body = body != NULL ? sl_text(body) : (sl_bytes){0},
                            .ca_file = config->ca_file,
                            .bypass_proxy = service->endpoint.plaintext,
                            .connection = client->connection,
                            .timeout_ms = SL_MIN(config->retry_timeout_ms, LONGEST_WAIT_MS),
                            .keep_waiting = keep_waiting,
                            .context = client};
    if (sl_http_send(&http, reply, err) == SL_OK)
        return SL_OK;
    SL_AUTO_FREE char *endpoint = sl_url_endpoint(url);
    return sl_wrap(err, "BigQuery at %s", endpoint != NULL ? endpoint : REST_EMULATOR);
}

static sl_status explain(bigquery_client *client, const rest_request *request, long status,
                         const json_t *body, sl_error *err) {
    const json_t *error = json_object_get(body, "error");
    const char *reason =
        sl_member_text(json_array_get(json_object_get(error, "errors"), 0), "reason");
    sl_rpc_status said; /* Only for hiding a token that the message may quote. */
    sl_rpc_status_set(&said, GRPC_STATUS_UNKNOWN, sl_text(sl_member_text(error, "message")));
    sl_rpc_status_hide_token(&said, client->storage->token.access_token);
    if (status == HTTP_FORBIDDEN && strcmp(reason, "accessDenied") == 0) {
        client_fail_denied(client, request->permission, err);
        return sl_wrap(err, "BigQuery says \"%s\"", said.message);
    }
    if (status == HTTP_UNAUTHORIZED)
        sl_google_service_reject_token(client->storage, client->storage->token_number);
    /* BigQuery gives its limits on rates as 403. */
    bool may_pass = sl_http_status_is_transient(status) || status == HTTP_UNAUTHORIZED ||
                    strcmp(reason, "rateLimitExceeded") == 0 ||
                    strcmp(reason, "quotaExceeded") == 0;
    return sl_fail(err, may_pass ? SL_RETRY : SL_FATAL, "BigQuery answers with HTTP %ld: %s",
                   status,
                   *said.message != '\0' ? said.message : "check rest_endpoint, and any proxy");
}

static sl_status attempt(bigquery_client *client, const rest_request *request, rest_reply *reply,
                         sl_error *err) {
    SL_AUTO(sl_http_reply_free) sl_http_reply http = {0};
    SL_TRY(exchange(client, request, &http, err));
    json_auto_t *body =
        json_loadb(sl_buffer_bytes(&http.body).data, http.body.size, JSON_ALLOW_NUL, NULL);
    reply->status = http.status;
    if (http.status / 100 == 2 && json_is_object(body)) {
        reply->body = json_incref(body);
        return SL_OK;
    }
    /* A proxy's page must not pass for BigQuery's word that a table is absent. */
    if ((http.status == request->accepted[0] || http.status == request->accepted[1]) &&
        json_object_get(body, "error") != NULL)
        return SL_OK;
    return explain(client, request, http.status, body, err);
}

/* False if the host wants the sink closed. */
static bool pause_for(bigquery_client *client, int64_t duration_ms) {
    for (int64_t until_ms = sl_clock_ms() + duration_ms; sl_clock_ms() < until_ms;
         usleep(NAP_MS * 1000))
        if (!keep_waiting(client))
            return false;
    return true;
}

static sl_status attempt_until_settled(bigquery_client *client, const rest_request *request,
                                       rest_reply *reply, sl_error *err) {
    sl_backoff backoff = {.first_ms = FIRST_PAUSE_MS, .ceiling_ms = LONGEST_PAUSE_MS};
    for (int count = 1;; count++) {
        bool has_new_token = reply->status == HTTP_UNAUTHORIZED;
        reply->status = 0;
        sl_status status = attempt(client, request, reply, err);
        if (has_new_token && reply->status == HTTP_UNAUTHORIZED)
            return client_fail_unauthenticated(client, err);
        if (status != SL_RETRY || count == MAX_ATTEMPTS)
            return status;
        report_trouble(client, err->message);
        if (!pause_for(client, sl_backoff_next(&backoff)))
            return status;
    }
}

sl_status rest_send(bigquery_client *client, const rest_request *request, rest_reply *reply,
                    sl_error *err) {
    client->asked_ms = sl_clock_ms();
    sl_status status = attempt_until_settled(client, request, reply, err);
    report_trouble(client, NULL);
    return status;
}
