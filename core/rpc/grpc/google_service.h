/* For a sink: where one of Google's gRPC services is, and the headers that it wants, with the
 * host's tokens. Keeps gRPC started while it is open. Thread: one user at a time. */
#pragma once

#include "rpc/grpc/call.h"

/* All that it points to must outlive the service. */
typedef struct sl_google_service_setup {
    const sl_host *host;
    sl_context *context;
    const char *endpoint;              /* host:port, reached over TLS. */
    const char *emulator;              /* Takes its place, without TLS or tokens. May be NULL. */
    const char *ca_file, *credentials; /* The sink's settings of these names, or NULL. */
} sl_google_service_setup;

typedef struct sl_google_service {
    sl_google_service_setup setup;
    sl_endpoint endpoint;
    sl_buffer ca_pem;

    sl_token token;          /* Empty for an emulator. */
    sl_buffer authorization; /* The header made from it. */
    uint64_t token_number;   /* Rises whenever the token changes. */
    bool token_rejected;
} sl_google_service;

/* The value of an emulator's environment variable; NULL if it is not set, or is empty. */
const char *sl_google_emulator(const char *variable);
/* For a plugin's validate. Accepts a NULL endpoint. */
SL_MUST_USE sl_status sl_google_check_endpoint(const char *option, const char *endpoint,
                                               sl_error *err);

/* Connects to nothing yet. Owns: the caller closes it, after all loops and channels that use it. */
SL_MUST_USE sl_status sl_google_service_open(sl_google_service_setup setup,
                                             sl_google_service **service, sl_error *err);
/* For SL_AUTO. Accepts a pointer to NULL. */
void sl_google_service_close(sl_google_service **service);

/* Gets the host's current token, which may mean waiting for it. Call it before sending. */
SL_MUST_USE sl_status sl_google_service_authorize(sl_google_service *service, sl_error *err);
/* The server has refused this token: unless it is replaced already, the host must replace it. */
void sl_google_service_reject_token(sl_google_service *service, uint64_t token_number);
/* Borrows its arguments, and the token until the next sl_google_service_authorize. */
sl_rpc_request sl_google_service_request(const sl_google_service *service, const char *method,
                                         const ProtobufCMessage *message, const char *routing);
