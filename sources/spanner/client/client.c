#include "spanner/client/client.h"

#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "spanner/client/failure.h"
#include "spanner/client/request.h"
#include "spanner/client/tls_files.h"

enum {
    SLOW_TOKEN_MS = 2000,
    TLS_CHECK_INTERVAL_MS = 1000,
    /* Longer than any pause between two attempts, so a call that failed then has been given up. */
    FAILURE_LIFETIME_MS = 45000,
};

struct sl_spanner {
    const sl_spanner_config *config;
    sl_log_scope log;
    sl_endpoint endpoint;
    sl_tls_files tls;
    sl_access access;
    sl_blocking_client blocking;
    sl_backoff backoff;
    int64_t expires_ms, next_attempt_ms, next_tls_check_ms;
    atomic_uint_fast64_t retries;

    sl_outage outage;
    bool is_failing; /* Of the calls that the opener waits for, which count as one. */
    int64_t failed_ms, slow_token_ms;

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
    SL_TRY(sl_tls_files_read(config, &client->tls, err));
    client->endpoint = (sl_endpoint){
        .target = config->endpoint != NULL ? config->endpoint : "spanner.googleapis.com:443",
        .ca_pem = client->tls.authorities,
        .certificate_pem = client->tls.certificate,
        .key_pem = client->tls.key};
    return SL_OK;
}

/* The calls that the opener waits for ----------------------------------------------------------*/

static bool is_interrupted(const sl_spanner *client) {
    return atomic_load(client->blocking.interrupted);
}

/* Enters or leaves the outage, by how such a call has ended. */
static void note_outcome(sl_spanner *client, sl_status status, const sl_error *err) {
    client->failed_ms = sl_clock_ms();
    if (status == SL_RETRY && !is_interrupted(client))
        sl_outage_enter(&client->outage, &client->is_failing, err->message);
    else
        sl_outage_leave(&client->outage, &client->is_failing);
}

void sl_spanner_report_unconnected(sl_spanner *client, bool *is_failing) {
    SL_AUTO_FREE char *cause =
        sl_format("no answer: still connecting to Spanner at %s; check that the network reaches it",
                  client->endpoint.target);
    sl_outage_enter(&client->outage, is_failing, cause);
}

static void on_unconnected(void *context) {
    sl_spanner *client = context;
    sl_spanner_report_unconnected(client, &client->is_failing);
}

static bool keeps_waiting_for_token(void *context) {
    sl_spanner *client = context;
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    sl_error why;
    if (sl_clock_ms() >= client->slow_token_ms)
        note_outcome(client, sl_access_take(&client->access, &auth, &why), &why);
    return !is_interrupted(client);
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
                                 int64_t timeout_ms, sl_message_reader *reader, void *context,
                                 sl_rpc_status *status, bool *again, sl_error *err) {
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    client->slow_token_ms = sl_clock_ms() + SLOW_TOKEN_MS;
    if (sl_access_await(&client->access, keeps_waiting_for_token, client, &auth, err) != SL_OK) {
        note_outcome(client, err->status, err);
        return err->status;
    }
    sl_spanner_request_authorize(request, &auth);
    SL_TRY(sl_blocking_call(&client->blocking, &request->rpc, timeout_ms, reader, context, status,
                            err));
    if (status->code == GRPC_STATUS_OK)
        sl_access_accepted(&client->access, auth.number);
    sl_spanner_clarify(status, client->endpoint.target);
    *again = status->code != GRPC_STATUS_OK &&
             sl_access_review(&client->access, auth.number, request->permission, status);
    sl_error why;
    note_outcome(client, status->code == GRPC_STATUS_OK ? SL_OK : sl_spanner_fail(status, &why),
                 &why);
    return SL_OK;
}

static sl_status request_session(sl_spanner *client, sl_error *err) {
    SL_AUTO(sl_spanner_request_free) sl_spanner_request request = {0};
    sl_spanner_request_session(&request, client->config);
    sl_rpc_status status;
    for (bool again = true; again;)
        SL_TRY(call_with_token(client, &request, SL_SPANNER_CALL_TIMEOUT_MS, read_session, client,
                               &status, &again, err));
    return status.code == GRPC_STATUS_OK ? SL_OK : sl_spanner_fail(&status, err);
}

/* Queries that are running keep their session. A multiplexed one cannot be deleted; it lapses. */
static sl_status create_session(sl_spanner *client, sl_error *err) {
    const char *database = client->config->database, *address = client->endpoint.target;
    sl_status status = request_session(client, err);
    /* A passing failure is shown as the connector's status, where the cause comes first. */
    if (status == SL_RETRY)
        return sl_fail(err, SL_RETRY, "%s [opening database %s at %s]", err->message, database,
                       address);
    return status == SL_OK ? SL_OK : sl_wrap(err, "open database %s at %s", database, address);
}

/* Opening and closing --------------------------------------------------------------------------*/

sl_status sl_spanner_connect(const sl_spanner_config *config, const sl_source_setup *setup,
                             sl_spanner **out, sl_error *err) {
    sl_spanner *client = sl_alloc(sizeof *client);
    client->config = config;
    client->log = setup->log;
    client->blocking = sl_blocking_client_make(&client->endpoint, setup->interrupted);
    client->blocking.unconnected = on_unconnected;
    client->blocking.context = client;
    client->backoff = (sl_backoff){.first_ms = 250, .ceiling_ms = 30000};
    sl_monitor_init(&client->monitor);
    sl_outage_init(&client->outage, setup);
    /* So that the first call that works withdraws what an earlier client reported. */
    sl_outage_enter(&client->outage, &client->is_failing, NULL);
    sl_status status = choose_endpoint(client, err);
    /* Without an endpoint there are no calls, and so no tokens to fetch. */
    bool is_anonymous = status != SL_OK || client->endpoint.plaintext;
    if (sl_access_init(&client->access, config, is_anonymous, err) != SL_OK || status != SL_OK) {
        note_outcome(client, err->status, err);
    } else if (create_session(client, err) == SL_OK) {
        *out = client;
        return SL_OK;
    }
    sl_spanner_close(client);
    return err->status;
}

void sl_spanner_close(sl_spanner *client) {
    if (client == NULL)
        return;
    /* Otherwise the source will be opened again, and the cause holds until then. */
    if (is_interrupted(client))
        sl_outage_leave(&client->outage, &client->is_failing);
    sl_outage_destroy(&client->outage);
    sl_blocking_client_free(&client->blocking);
    sl_access_destroy(&client->access);
    sl_monitor_destroy(&client->monitor);
    sl_tls_files_free(&client->tls);
    free(client->session);
    free(client);
}

const sl_endpoint *sl_spanner_endpoint(const sl_spanner *client) {
    return &client->endpoint;
}

sl_outage *sl_spanner_outage(sl_spanner *client) {
    return &client->outage;
}

int64_t sl_spanner_round_trip_ms(const sl_spanner *client) {
    return atomic_load(&client->blocking.round_trip_ms);
}

sl_blocking_client *sl_spanner_blocking_client(sl_spanner *client) {
    return &client->blocking;
}

char *sl_spanner_describe_caller(sl_spanner *client) {
    if (!client->config->google_auth && !client->endpoint.plaintext)
        return sl_strdup("(google_auth is false)");
    return sl_access_describe(&client->access);
}

/* The session, and the calls that use it -------------------------------------------------------*/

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
    sl_spanner_clarify(&reviewed, client->endpoint.target);
    if (sl_access_review(&client->access, ticket.token, ticket.permission, &reviewed))
        sl_fail(err, SL_RETRY, "%s, so a fresh one is being fetched", reviewed.message);
    else
        sl_spanner_fail(&reviewed, err);
}

/* A connection outlives its certificate, so new files matter only once calls fail. */
static sl_status check_outage(sl_spanner *client, sl_error *err) {
    int64_t now_ms = sl_clock_ms();
    if (now_ms - client->failed_ms > FAILURE_LIFETIME_MS)
        sl_outage_leave(&client->outage, &client->is_failing);
    if (client->endpoint.plaintext || now_ms < client->next_tls_check_ms)
        return SL_OK;
    client->next_tls_check_ms = now_ms + TLS_CHECK_INTERVAL_MS;
    if (sl_outage_is_on(&client->outage) &&
        sl_tls_files_were_replaced(client->config, &client->tls))
        return sl_fail(err, SL_RETRY,
                       "calls to Spanner fail, and the TLS files have been replaced");
    return SL_OK;
}

sl_status sl_spanner_maintain(sl_spanner *client, sl_error *err) {
    SL_TRY(check_outage(client, err));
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
                          sl_spanner_ticket *ticket, sl_error *err) {
    SL_AUTO_FREE char *session = current_session(client, &ticket->session);
    SL_AUTO(sl_call_auth_free) sl_call_auth auth = {0};
    if (sl_access_take(&client->access, &auth, err) != SL_OK || session == NULL)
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

    int64_t timeout_ms =
        statement->timeout_ms > 0 ? statement->timeout_ms : SL_SPANNER_CALL_TIMEOUT_MS;
    sl_status result =
        call_with_token(client, &request, timeout_ms, read_result, &query, status, again, err);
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
