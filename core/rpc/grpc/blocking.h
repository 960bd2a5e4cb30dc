/* Calls for a thread that can wait. Thread: one per sl_blocking_client. */
#pragma once

#include "rpc/grpc/call.h"

typedef struct sl_blocking_client {
    sl_loop *loop;
    sl_channel_pool channels;
    const atomic_bool *interrupted;
    /* Unless NULL, is told once of a call that has no connection after SL_RPC_SLOW_CONNECT_MS. */
    void (*unconnected)(void *context);
    void *context;
    /* How long its quickest call has taken; SL_NEVER before the first. Thread: any. */
    _Atomic int64_t round_trip_ms;
} sl_blocking_client;

/* Both arguments must outlive the client. */
sl_blocking_client sl_blocking_client_make(const sl_endpoint *endpoint,
                                           const atomic_bool *interrupted);
void sl_blocking_client_free(sl_blocking_client *client);

typedef sl_status sl_message_reader(void *context, sl_bytes message, sl_error *err);

/* Gives each reply to `reader`, and fails only if that does. How the call ended is in *status:
 * DEADLINE_EXCEEDED after the timeout, CANCELLED when interrupted. */
SL_MUST_USE sl_status sl_blocking_call(sl_blocking_client *client, const sl_rpc_request *request,
                                       int64_t timeout_ms, sl_message_reader *reader, void *context,
                                       sl_rpc_status *status, sl_error *err);
