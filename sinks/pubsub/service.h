/* Where Pub/Sub is, and the headers that it wants. Keeps gRPC started while it is open.
 * Thread: one user at a time. */
#pragma once

#include "config.h"
#include "rpc/grpc/call.h"

typedef struct pubsub_service {
    pubsub_context context;
    sl_endpoint endpoint;
    sl_buffer ca_pem;

    sl_token token;          /* Empty for an emulator. */
    sl_buffer authorization; /* The header made from it. */
    uint64_t token_number;   /* Rises whenever the token changes. */
    bool token_rejected;
} pubsub_service;

SL_MUST_USE sl_status service_validate(const pubsub_config *config, sl_error *err);
/* Connects to nothing yet. Owns: the caller closes it, after all loops and channels that use it. */
SL_MUST_USE sl_status service_open(pubsub_context context, pubsub_service **service, sl_error *err);
/* For SL_AUTO. Accepts a pointer to NULL. */
void service_close(pubsub_service **service);

/* Gets the host's current token, which may mean waiting for it. Call it before sending. */
SL_MUST_USE sl_status service_authorize(pubsub_service *service, sl_error *err);
/* The server has refused this token: unless it is replaced already, the host must replace it. */
void service_reject_token(pubsub_service *service, uint64_t token_number);
/* Borrows its arguments, and the token until the next service_authorize. */
sl_rpc_request service_request(const pubsub_service *service, const char *method,
                               const ProtobufCMessage *message, const char *routing);
