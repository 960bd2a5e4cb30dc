#include "spanner/client/background_query.h"

#include "base/os/clock.h"

enum { POLL_MS = 5 };

struct sl_background_query {
    sl_spanner *client;
    const sl_result_handler *handler;
    void *context;
    int64_t deadline_ms;

    sl_call *call; /* NULL once it is over. */
    sl_spanner_ticket ticket;
    sl_result_set result;
    sl_error failure; /* Its status is SL_OK while there is none. */
};

static void abandon(sl_background_query *query) {
    if (query->call != NULL)
        sl_call_abandon(query->call);
    query->call = NULL;
}

static void on_message(void *context, sl_bytes message) {
    sl_background_query *query = context;
    if (sl_result_set_add(&query->result, message, query->handler, query->context,
                          &query->failure) == SL_OK)
        sl_call_read(query->call);
    else
        abandon(query);
}

static void on_closed(void *context, const sl_rpc_status *status) {
    sl_background_query *query = context;
    query->call = NULL;
    if (status->code != GRPC_STATUS_OK)
        sl_spanner_report_failure(query->client, query->ticket, status, &query->failure);
    else if (query->result.width == 0 || sl_result_set_is_mid_row(&query->result))
        sl_fail(&query->failure, SL_RETRY, "the reply was cut off");
    else
        sl_spanner_report_answer(query->client, query->ticket);
}

sl_background_query *sl_background_query_start(sl_spanner *client, const sl_statement *statement,
                                               const sl_result_handler *handler, void *context) {
    static const sl_call_handler call_handler = {on_message, on_closed};
    sl_blocking_client *own = sl_spanner_blocking_client(client);
    sl_background_query *query = sl_alloc(sizeof *query);
    *query = (sl_background_query){client, handler, context,
                                   .deadline_ms = sl_clock_ms() + SL_BLOCKING_TIMEOUT_MS};
    query->call = sl_spanner_start(client, statement, own->loop, &own->channels, &call_handler,
                                   query, &query->ticket);
    if (query->call != NULL)
        sl_call_read(query->call);
    else
        sl_fail(&query->failure, SL_RETRY, "there is no session or no token yet");
    return query;
}

sl_status sl_background_query_poll(sl_background_query *query, bool *is_over, sl_error *err) {
    sl_blocking_client *own = sl_spanner_blocking_client(query->client);
    int64_t until_ms = sl_clock_ms() + POLL_MS;
    while (query->call != NULL && sl_clock_ms() < until_ms)
        own->loop->run(own->loop, until_ms);
    if (query->call != NULL && until_ms > query->deadline_ms) {
        sl_channel_retire(&own->channels, sl_call_channel(query->call));
        abandon(query);
        sl_fail(&query->failure, SL_RETRY, "no answer in time");
    }
    *is_over = query->call == NULL;
    if (query->failure.status != SL_OK)
        *err = query->failure;
    return query->failure.status;
}

void sl_background_query_free(sl_background_query *query) {
    abandon(query);
    sl_result_set_free(&query->result);
    free(query);
}
