/* A call with one request, or with many, and any number of replies, each read only when asked for,
 * so that a slow caller slows the server. Thread: the loop's. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/os/event_loop.h"
#include "rpc/grpc/channel.h"
#include "rpc/grpc/status.h"

enum { SL_RPC_MAX_HEADERS = 6 };

typedef struct sl_rpc_header {
    const char *key; /* Static. */
    const char *value;
} sl_rpc_header;

/* Borrowed only until the call has been started. */
typedef struct sl_rpc_request {
    const char *method; /* Static. */
    const ProtobufCMessage *message;
    sl_bytes packed_fields; /* More fields of the message, already in wire format. */
    sl_rpc_header headers[SL_RPC_MAX_HEADERS]; /* Those with no value are left out. */
} sl_rpc_request;

/* One of the two answers each sl_call_read. Their arguments are borrowed until they return. */
typedef struct sl_call_handler {
    void (*message)(void *context, sl_bytes message);
    /* The call is gone when this runs. */
    void (*closed)(void *context, const sl_rpc_status *status);
} sl_call_handler;

typedef struct sl_call sl_call;

/* Sends the request. One with no message starts a two-way call, for sl_call_send. Owns: the call
 * frees itself once it is closed or abandoned. */
sl_call *sl_call_start(sl_loop *loop, sl_channel_pool *pool, const sl_rpc_request *request,
                       const sl_call_handler *handler, void *context);
/* Sends a copy of one message on a two-way call, after those before it. `packed_fields` are more of
 * its fields in wire format, in pieces. The caller bounds how many messages await a reply. */
void sl_call_send(sl_call *call, const ProtobufCMessage *message, const sl_bytes *packed_fields,
                  size_t piece_count);
/* Asks for the next message. One at a time; may be called from the handler. */
void sl_call_read(sl_call *call);
/* Cancels the call. Its handler is not called again. May be called from the handler. */
void sl_call_abandon(sl_call *call);
/* Valid while the call is. */
sl_channel *sl_call_channel(const sl_call *call);
