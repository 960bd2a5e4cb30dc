#include "config/admin_address.h"

#include <arpa/inet.h>

enum { LEAST_TOKEN_BYTES = 8 };

bool sl_address_parse(const char *text, sl_address *address) {
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (colon == NULL || !sl_bytes_to_int64(sl_text(colon + 1), &port) || port < 0 ||
        port > UINT16_MAX)
        return false;
    size_t bracket = *text == '[' && colon[-1] == ']';
    SL_AUTO_FREE char *host =
        sl_bytes_dup((sl_bytes){text + bracket, (size_t)(colon - text) - 2 * bracket});
    memset(address, 0, sizeof *address);
    if (bracket) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons((uint16_t)port);
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    }
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons((uint16_t)port);
    return *host == '\0' || inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                                      &address->v4.sin_addr) == 1;
}

bool sl_address_is_loopback(const sl_address *address) {
    if (address->any.sa_family != AF_INET6)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *host = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(host) ||
           (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}

sl_status sl_api_config_validate(const sl_worker_config *worker, sl_setting_error *err) {
    const sl_api_config *api = &worker->api;
    if ((api->user == NULL) != (api->password == NULL) ||
        (api->password != NULL && *api->password == '\0'))
        return sl_fail_setting(err, "api.user", "set both it and api.password, or neither");
    if (api->token != NULL && strlen(api->token) < LEAST_TOKEN_BYTES)
        return sl_fail_setting(err, "api.token",
                               "one of under %d bytes could be guessed; `openssl rand -hex 32` "
                               "makes a good one",
                               LEAST_TOKEN_BYTES);
    if ((api->tls_certificate == NULL) != (api->tls_key == NULL))
        return sl_fail_setting(err, "api.tls_certificate",
                               "set both it and api.tls_key, or neither");
    if (worker->listen == NULL || *worker->listen == '\0')
        return SL_OK;
    sl_address address;
    if (!sl_address_parse(worker->listen, &address))
        return sl_fail_setting(err, "listen",
                               "write an IP address and a port, such as \"" SL_DEFAULT_LISTEN
                               "\" or \"[::1]:8083\", or \"\" for no admin API");
    if (!sl_address_is_loopback(&address) && !sl_api_has_credentials(api) && !api->is_open)
        return sl_fail_setting(
            err, "listen",
            "whoever reaches this address could make connectors that read the "
            "database. Add api = { token = \"${env:SPANLINE_TOKEN}\"; }; or a user and password "
            "there. If the network itself keeps others out, say so with api = { open = true; };");
    return SL_OK;
}
