#include "rpc/grpc/blocking.h"

#include "base/os/clock.h"
#include "rpc/grpc/loop.h"

enum { INTERRUPT_CHECK_MS = 50 };

typedef struct blocking_call {
    sl_call *call; /* NULL once it is over. */
    sl_message_reader *reader;
    void *context;
    sl_status result;
    sl_rpc_status *status;
    sl_error *err;
} blocking_call;

sl_blocking_client sl_blocking_client_make(const sl_endpoint *endpoint,
                                           const atomic_bool *interrupted) {
    return (sl_blocking_client){.loop = sl_rpc_loop_new(),
                                .channels = {.endpoint = endpoint},
                                .interrupted = interrupted,
                                .round_trip_ms = SL_NEVER};
}

void sl_blocking_client_free(sl_blocking_client *client) {
    sl_channel_pool_free(&client->channels);
    client->loop->destroy(client->loop);
}

static void give_up(blocking_call *self, grpc_status_code code, const char *reason) {
    sl_call_abandon(self->call);
    self->call = NULL;
    sl_rpc_status_set(self->status, code, sl_text(reason));
}

static void on_message(void *context, sl_bytes message) {
    blocking_call *self = context;
    self->result = self->reader(self->context, message, self->err);
    if (self->result == SL_OK)
        sl_call_read(self->call);
    else
        give_up(self, GRPC_STATUS_CANCELLED, "the reply was refused");
}

static void on_closed(void *context, const sl_rpc_status *status) {
    blocking_call *self = context;
    self->call = NULL;
    *self->status = *status;
}

sl_status sl_blocking_call(sl_blocking_client *client, const sl_rpc_request *request,
                           int64_t timeout_ms, sl_message_reader *reader, void *context,
                           sl_rpc_status *status, sl_error *err) {
    static const sl_call_handler handler = {on_message, on_closed};
    blocking_call self = {.reader = reader, .context = context, .status = status, .err = err};
    self.call = sl_call_start(client->loop, &client->channels, request, &handler, &self);
    sl_call_read(self.call);

    int64_t started_ms = sl_clock_ms(), deadline_ms = started_ms + timeout_ms;
    int64_t slow_ms = client->unconnected != NULL ? started_ms + SL_RPC_SLOW_CONNECT_MS : SL_NEVER;
    while (self.call != NULL) {
        int64_t now_ms = sl_clock_ms();
        if (atomic_load(client->interrupted)) {
            give_up(&self, GRPC_STATUS_CANCELLED, "interrupted");
        } else if (now_ms >= deadline_ms) {
            sl_channel_retire(&client->channels, sl_call_channel(self.call));
            give_up(&self, GRPC_STATUS_DEADLINE_EXCEEDED, "no answer in time");
        } else if (now_ms >= slow_ms) {
            slow_ms = SL_NEVER;
            if (!sl_channel_is_connected(sl_call_channel(self.call)))
                client->unconnected(client->context);
        } else {
            client->loop->run(client->loop, now_ms + INTERRUPT_CHECK_MS);
        }
    }
    int64_t duration_ms = sl_clock_ms() - started_ms;
    if (status->code == GRPC_STATUS_OK && duration_ms < atomic_load(&client->round_trip_ms))
        atomic_store(&client->round_trip_ms, duration_ms);
    return self.result;
}
