#include "spanner/client/background_query.h"

#include "base/os/clock.h"
#include "spanner/client/streaming_call.h"

enum { POLL_MS = 5 };

struct sl_background_query {
    int64_t started_ms; /* Every message is awaited from then, so one timeout covers them all. */
    sl_call_group group;
    sl_streaming_call call; /* Idle once the query is over. */
    sl_error failure;       /* Its status is SL_OK while there is none. */
};

static void on_decoded(void *context, size_t message_bytes) {
    (void)message_bytes;
    sl_background_query *query = context;
    sl_streaming_call_await(&query->call, query->started_ms);
}

static void on_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    (void)status;
    ((sl_background_query *)context)->failure = *err;
}

sl_background_query *sl_background_query_start(sl_spanner *client, const sl_statement *statement,
                                               const sl_result_handler *handler, void *context) {
    static const sl_streaming_call_ops ops = {
        .decoded = on_decoded, .failed = on_failed, .silence_reason = "no answer in time"};
    sl_blocking_client *own = sl_spanner_blocking_client(client);
    sl_background_query *query = sl_alloc(sizeof *query);
    query->started_ms = sl_clock_ms();
    query->group =
        (sl_call_group){&ops, client, own->loop, .silence_timeout_ms = SL_BLOCKING_TIMEOUT_MS};
    query->call = sl_streaming_call_make(&query->group, &own->channels, handler, query);
    query->call.rows_context = context;
    if (sl_streaming_call_start(&query->call, statement))
        sl_streaming_call_await(&query->call, query->started_ms);
    else
        sl_fail(&query->failure, SL_RETRY, "there is no session or no token yet");
    return query;
}

sl_status sl_background_query_poll(sl_background_query *query, bool *is_over, sl_error *err) {
    int64_t until_ms = sl_clock_ms() + POLL_MS;
    while (query->call.state != SL_CALL_IDLE && sl_clock_ms() < until_ms)
        query->group.loop->run(query->group.loop, until_ms);
    sl_streaming_call_poll(&query->call, until_ms);
    *is_over = query->call.state == SL_CALL_IDLE;
    if (query->failure.status != SL_OK)
        *err = query->failure;
    return query->failure.status;
}

void sl_background_query_free(sl_background_query *query) {
    sl_streaming_call_end(&query->call);
    free(query);
}
