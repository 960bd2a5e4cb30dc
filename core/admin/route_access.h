/* Whether a request may be served, by its headers alone. No I/O. Thread: any. */
#pragma once

#include "config/config.h"

/* Each is NULL if the request lacks it. */
typedef struct sl_headers {
    const char *host, *origin, *authorization;
} sl_headers;

/* Who may use a route. */
typedef enum sl_route_access {
    SL_ACCESS_OWNER,  /* Whoever has the credentials; with none set, the worker's user and root. */
    SL_ACCESS_STATUS, /* Whoever has the credentials; with none set, anyone. */
    SL_ACCESS_PUBLIC,
} sl_route_access;

typedef enum sl_admission {
    SL_ADMITTED,
    SL_ADMITTED_IF_OWNER, /* Only if the worker's user or root sent it. */
    SL_FOREIGN_ORIGIN,    /* Another site's page sent it. */
    SL_FOREIGN_HOST,      /* Its Host is not loopback, as in DNS rebinding. */
    SL_UNAUTHORIZED,
} sl_admission;

sl_admission sl_route_access_check(const sl_api_config *api, const sl_headers *headers,
                                   sl_route_access access);
