/* Where the admin API listens, and whether that is safe. No I/O. Thread: any. */
#pragma once

#include <netinet/in.h>

#include "config/config.h"

#define SL_DEFAULT_LISTEN "127.0.0.1:8083"

typedef union sl_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} sl_address;

/* IPv4:port, [IPv6]:port, localhost:port, or :port for every address. */
SL_MUST_USE bool sl_address_parse(const char *text, sl_address *address);
bool sl_address_is_loopback(const sl_address *address);

static inline bool sl_api_has_credentials(const sl_api_config *api) {
    return api->token != NULL || api->user != NULL;
}

SL_MUST_USE sl_status sl_api_config_validate(const sl_worker_config *worker, sl_setting_error *err);
