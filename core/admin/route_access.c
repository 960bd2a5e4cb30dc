#include "admin/route_access.h"

#include <nettle/memops.h>
#include <strings.h>

#include "base/text/base64.h"
#include "config/admin_address.h"

static bool is_same_origin(const sl_headers *headers) {
    const char *separator = strstr(headers->origin, "://");
    return separator != NULL && headers->host != NULL &&
           strcasecmp(separator + 3, headers->host) == 0;
}

static bool names_loopback(const char *host) {
    SL_AUTO_FREE char *with_port = sl_format("%s:0", host);
    sl_address address;
    return (sl_address_parse(host, &address) || sl_address_parse(with_port, &address)) &&
           sl_address_is_loopback(&address);
}

/* Compares in constant time, so that the delay reveals nothing of the secret. */
static bool presents(const char *authorization, const char *scheme, sl_bytes expected) {
    if (authorization == NULL || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    sl_bytes given = sl_bytes_trim(sl_text(authorization + strlen(scheme)));
    return given.size == expected.size && memeql_sec(given.data, expected.data, given.size);
}

static bool presents_password(const sl_api_config *api, const char *authorization) {
    SL_AUTO_FREE char *pair = sl_format("%s:%s", api->user, api->password);
    SL_AUTO(sl_buffer_free) sl_buffer encoded = {0};
    sl_base64_encode(&encoded, sl_text(pair));
    return presents(authorization, "Basic ", sl_buffer_bytes(&encoded));
}

sl_admission sl_route_access_check(const sl_api_config *api, const sl_headers *headers,
                                   sl_route_access access) {
    if (headers->origin != NULL && !is_same_origin(headers))
        return SL_FOREIGN_ORIGIN;
    if (!sl_api_has_credentials(api)) {
        if (api->is_open)
            return SL_ADMITTED;
        if (headers->host != NULL && !names_loopback(headers->host))
            return SL_FOREIGN_HOST;
        return access == SL_ACCESS_OWNER ? SL_ADMITTED_IF_OWNER : SL_ADMITTED;
    }
    bool is_known =
        (api->token != NULL && presents(headers->authorization, "Bearer ", sl_text(api->token))) ||
        (api->user != NULL && presents_password(api, headers->authorization));
    return is_known || access == SL_ACCESS_PUBLIC ? SL_ADMITTED : SL_UNAUTHORIZED;
}
