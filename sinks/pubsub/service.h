/* Where Pub/Sub is. */
#pragma once

#include "config.h"
#include "rpc/grpc/google_service.h"

/* As sl_google_service_open. */
static inline SL_MUST_USE sl_status service_open(pubsub_context context,
                                                 sl_google_service **service, sl_error *err) {
    const pubsub_config *config = context.config;
    sl_google_service_setup setup = {
        .host = context.host,
        .context = context.host_context,
        .endpoint = config->endpoint != NULL ? config->endpoint : "pubsub.googleapis.com:443",
        .emulator = sl_google_emulator("PUBSUB_EMULATOR_HOST"),
        .ca_file = config->ca_file,
        .credentials = config->credentials};
    return sl_google_service_open(setup, service, err);
}
