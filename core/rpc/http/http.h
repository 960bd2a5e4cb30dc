/* One HTTP exchange through libcurl. Redirects are not followed, so that a secret goes only where
 * it was meant to. Thread: any; it blocks. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_HTTP_MAX_HEADERS = 32, SL_HTTP_MAX_REPLY_BYTES = 16 << 20 };

enum {
    HTTP_OK = 200,
    HTTP_PARTIAL_CONTENT = 206,
    HTTP_RESUME_INCOMPLETE = 308,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_PRECONDITION_FAILED = 412,
};

/* Stays open from one exchange to the next. Thread: one exchange at a time. */
typedef struct sl_http_connection sl_http_connection;

sl_http_connection *sl_http_connection_new(void);
void sl_http_connection_free(sl_http_connection *connection);

typedef struct sl_http_request {
    const char *url;                          /* http or https. */
    const char *method;                       /* NULL for GET, or POST if there is a body. */
    const char *headers[SL_HTTP_MAX_HEADERS]; /* "Name: value". NULLs are left out. */
    sl_bytes body;                            /* Sent unless its data is NULL. */
    const char *user, *password;              /* For basic authentication, or NULL. */
    const char *ca_file;                      /* NULL for the system's authorities. */
    const char *certificate_file, *key_file;  /* The client's own, or NULL. */
    bool bypass_proxy;
    sl_http_connection *connection; /* NULL for one of its own. */
    int64_t timeout_ms;
    /* Asked several times a second, unless NULL. False ends the exchange with SL_RETRY. */
    bool (*keep_waiting)(void *context);
    void *context;
} sl_http_request;

typedef struct sl_http_reply {
    long status;
    sl_buffer body;
    char *location, *range; /* Those headers, or NULL. */
    /* NULL unless the exchange went through one. Then, such as "the proxy at host:3128
     * (http_proxy)". */
    char *proxy;
} sl_http_reply;

/* SL_OK for any status code. Fills a zeroed reply, which the caller frees, on failure too. Errors
 * do not repeat the URL, which may hold a secret, but they name a proxy that was in the way. */
SL_MUST_USE sl_status sl_http_send(const sl_http_request *request, sl_http_reply *reply,
                                   sl_error *err);
void sl_http_reply_free(sl_http_reply *reply);

static inline bool sl_http_status_is_transient(long status) {
    return status == 408 || status == 429 || status >= 500;
}
