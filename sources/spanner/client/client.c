#include "spanner/client/client.h"

#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/thread.h"
#include "spanner/client/failure.h"
#include "spanner/client/request.h"

enum { MAX_CA_FILE_BYTES = 4 << 20 };

struct sl_spanner {
    const sl_spanner_config *config;
    sl_log_scope log;
    sl_endpoint endpoint;
    sl_buffer ca_pem;
    sl_access access;
    sl_blocking_client blocking;
    sl_backoff backoff;
    int64_t expires_ms, next_attempt_ms;
    atomic_uint_fast64_t retries;

    sl_monitor monitor; /* Guards the rest. */
    char *session;      /* NULL while it is lost. */
    uint64_t session_number;
};

static sl_status choose_endpoint(sl_spanner *client, sl_error *err) {
    const sl_spanner_config *config = client->config;
    const char *emulator = getenv("SPANNER_EMULATOR_HOST");
    if (emulator != NULL && *emulator != '\0') {
        client->endpoint = (sl_endpoint){.target = emulator, .plaintext = true};
        return SL_OK;
    }
    client->endpoint.target =
        config->endpoint != NULL ? config->endpoint : "spanner.googleapis.com:443";
    if (config->ca_file == NULL)
        return SL_OK;
    if (sl_read_file(config->ca_file, MAX_CA_FILE_BYTES, &client->ca_pem, err) != SL_OK)
        return sl_wrap(err, "ca_file");
    client->endpoint.ca_pem = sl_buffer_text(&client->ca_pem);
    if (strstr(client->endpoint.ca_pem, "-----BEGIN CERTIFICATE-----") == NULL)
        return sl_fail(err, SL_FATAL, "ca_file: %s has no PEM certificate", config->ca_file);
    return SL_OK;
}

static sl_status read_session(void *context, sl_bytes message, sl_error *err) {
    sl_spanner *client = context;
    Google__Spanner__V1__Session *reply =
        google__spanner__v1__session__unpack(NULL, message.size, (const uint8_t *)message.data);
    char *name = reply != NULL && *reply->name != '\0' ? sl_strdup(reply->name) : NULL;
    google__spanner__v1__session__free_unpacked(reply, NULL);
    if (name == NULL)
        return sl_fail(err, SL_FATAL, "the reply is not a session; check the endpoint");

    SL_LOCKED(&client->monitor);
    free(client->session);
    client->session = name;
    client->session_number++;
    client->expires_ms = sl_clock_ms() + client->config->session_lifetime_ms;
    return SL_OK;
}

/* Waits for a token, and then for the call's end. *again says that a fresh token may fare better.
 */
static sl_status call_with_token(sl_spanner *client, sl_spanner_request *request,
                                 sl_message_reader *reader, void *context, sl_rpc_status *status,
                                 bool *again, sl_error *err) {
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    SL_TRY(sl_access_await(&client->access, client->blocking.interrupted, &auth, err));
    sl_spanner_request_authorize(request, &auth);
    SL_TRY(sl_blocking_call(&client->blocking, &request->rpc, reader, context, status, err));
    if (status->code == GRPC_STATUS_OK)
        sl_access_accepted(&client->access, auth.number);
    *again = status->code != GRPC_STATUS_OK &&
             sl_access_review(&client->access, auth.number, request->permission, status);
    return SL_OK;
}

static sl_status request_session(sl_spanner *client, sl_error *err) {
    SL_AUTO(sl_spanner_request_free) sl_spanner_request request = {0};
    sl_spanner_request_session(&request, client->config);
    sl_rpc_status status;
    for (bool again = true; again;)
        SL_TRY(call_with_token(client, &request, read_session, client, &status, &again, err));
    return status.code == GRPC_STATUS_OK ? SL_OK : sl_spanner_fail(&status, err);
}

/* Queries that are running keep their session. A multiplexed one cannot be deleted; it lapses. */
static sl_status create_session(sl_spanner *client, sl_error *err) {
    if (request_session(client, err) != SL_OK)
        return sl_wrap(err, "open database %s at %s", client->config->database,
                       client->endpoint.target);
    return SL_OK;
}

sl_status sl_spanner_open(const sl_spanner_config *config, sl_log_scope log,
                          const atomic_bool *interrupted, sl_spanner **out, sl_error *err) {
    sl_spanner *client = sl_alloc(sizeof *client);
    client->config = config;
    client->log = log;
    client->blocking = sl_blocking_client_make(&client->endpoint, interrupted);
    client->backoff = (sl_backoff){.first_ms = 250, .ceiling_ms = 30000};
    sl_monitor_init(&client->monitor);
    sl_status chosen = choose_endpoint(client, err);
    sl_access_init(&client->access, config->credentials, client->endpoint.plaintext);
    if (chosen != SL_OK || create_session(client, err) != SL_OK) {
        sl_spanner_close(client);
        return err->status;
    }
    *out = client;
    return SL_OK;
}

void sl_spanner_close(sl_spanner *client) {
    if (client == NULL)
        return;
    sl_blocking_client_free(&client->blocking);
    sl_access_destroy(&client->access);
    sl_monitor_destroy(&client->monitor);
    sl_buffer_free(&client->ca_pem);
    free(client->session);
    free(client);
}

const sl_endpoint *sl_spanner_endpoint(const sl_spanner *client) {
    return &client->endpoint;
}

sl_blocking_client *sl_spanner_blocking_client(sl_spanner *client) {
    return &client->blocking;
}

char *sl_spanner_describe_caller(sl_spanner *client) {
    return sl_access_describe(&client->access);
}

/* NULL while the session is lost. Owns: the caller. */
static char *current_session(sl_spanner *client, uint64_t *number) {
    SL_LOCKED(&client->monitor);
    *number = client->session_number;
    return client->session != NULL ? sl_strdup(client->session) : NULL;
}

/* Has sl_spanner_maintain replace that session, unless it has already. */
static void forget_session(sl_spanner *client, uint64_t session) {
    SL_LOCKED(&client->monitor);
    if (session == client->session_number) {
        free(client->session);
        client->session = NULL;
    }
}

void sl_spanner_report_answer(sl_spanner *client, sl_spanner_ticket ticket) {
    sl_access_accepted(&client->access, ticket.token);
}

void sl_spanner_report_failure(sl_spanner *client, sl_spanner_ticket ticket,
                               const sl_rpc_status *status, sl_error *err) {
    if (sl_spanner_classify(status) == SL_SPANNER_SESSION_LOST)
        forget_session(client, ticket.session);
    sl_rpc_status reviewed = *status;
    if (sl_access_review(&client->access, ticket.token, ticket.permission, &reviewed))
        sl_fail(err, SL_RETRY, "%s, so a fresh one is being fetched", reviewed.message);
    else
        sl_spanner_fail(&reviewed, err);
}

sl_status sl_spanner_maintain(sl_spanner *client, sl_error *err) {
    /* Readers only wait for a token. The provider logs a passing failure to get one. */
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    if (sl_access_take(&client->access, &auth, err) != SL_OK)
        return err->status == SL_RETRY ? SL_OK : SL_FATAL;

    uint64_t number;
    SL_AUTO_FREE char *session = current_session(client, &number);
    int64_t now_ms = sl_clock_ms();
    if ((session != NULL && now_ms < client->expires_ms) || now_ms < client->next_attempt_ms)
        return SL_OK;

    sl_status status = create_session(client, err);
    if (status == SL_OK) {
        client->backoff.failures = 0;
        sl_log(&client->log, SL_LOG_INFO, "replaced a Spanner session that %s",
               session != NULL ? "had reached session_lifetime" : "was lost");
    } else if (status == SL_RETRY) {
        client->next_attempt_ms = sl_clock_ms() + sl_backoff_next(&client->backoff);
        sl_log(&client->log, SL_LOG_WARN, "%s; trying again", err->message);
    }
    return status == SL_RETRY ? SL_OK : status;
}

sl_call *sl_spanner_start(sl_spanner *client, const sl_statement *statement, sl_loop *loop,
                          sl_channel_pool *channels, const sl_call_handler *handler, void *context,
                          sl_spanner_ticket *ticket) {
    SL_AUTO_FREE char *session = current_session(client, &ticket->session);
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    sl_error left_to_maintain;
    if (session == NULL || sl_access_take(&client->access, &auth, &left_to_maintain) != SL_OK)
        return NULL;
    ticket->token = auth.number;
    SL_AUTO(sl_spanner_request_free) sl_spanner_request request = {0};
    sl_spanner_request_query(&request, client->config, session, statement);
    sl_spanner_request_authorize(&request, &auth);
    ticket->permission = request.permission;
    return sl_call_start(loop, channels, &request.rpc, handler, context);
}

typedef struct running_query {
    sl_result_set result;
    const sl_result_handler *handler;
    void *context;
} running_query;

static sl_status read_result(void *context, sl_bytes message, sl_error *err) {
    running_query *query = context;
    return sl_result_set_add(&query->result, message, query->handler, query->context, err);
}

static sl_status run_once(sl_spanner *client, const sl_statement *statement, running_query query,
                          sl_rpc_status *status, bool *again, sl_error *err) {
    uint64_t number;
    SL_AUTO_FREE char *session = current_session(client, &number);
    if (session == NULL)
        return sl_fail(err, SL_RETRY, "Spanner gave no session");
    SL_AUTO(sl_spanner_request_free) sl_spanner_request request = {0};
    sl_spanner_request_query(&request, client->config, session, statement);

    sl_status result = call_with_token(client, &request, read_result, &query, status, again, err);
    if (result == SL_OK && status->code == GRPC_STATUS_OK &&
        sl_result_set_is_mid_row(&query.result))
        sl_rpc_status_set(status, GRPC_STATUS_UNAVAILABLE, SL_LITERAL("the result ended mid-row"));
    sl_result_set_free(&query.result);
    return result;
}

static sl_status run_in_session(sl_spanner *client, const sl_statement *statement,
                                running_query query, sl_rpc_status *status, sl_error *err) {
    for (bool again = true; again;)
        SL_TRY(run_once(client, statement, query, status, &again, err));
    return SL_OK;
}

sl_status sl_spanner_run(sl_spanner *client, const sl_statement *statement,
                         const sl_result_handler *handler, void *context, sl_rpc_status *status,
                         sl_error *err) {
    running_query query = {.handler = handler, .context = context};
    SL_TRY(run_in_session(client, statement, query, status, err));
    if (status->code == GRPC_STATUS_OK || sl_spanner_classify(status) != SL_SPANNER_SESSION_LOST)
        return SL_OK;
    SL_TRY(create_session(client, err));
    return run_in_session(client, statement, query, status, err);
}

void sl_spanner_count_retry(sl_spanner *client) {
    atomic_fetch_add(&client->retries, 1);
}

uint64_t sl_spanner_retries(const sl_spanner *client) {
    return atomic_load(&client->retries);
}
