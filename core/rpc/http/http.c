#include "rpc/http/http.h"

#include <curl/curl.h>
#include <strings.h>

#include "rpc/http/url.h"

enum { POLL_MS = 100 };

struct sl_http_connection {
    CURLM *multi; /* It keeps the sockets of the exchanges that it has run. */
};

sl_http_connection *sl_http_connection_new(void) {
    /* From 7.84 on, this is safe on any thread. */
    SL_ASSERT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    sl_http_connection *connection = sl_alloc(sizeof *connection);
    connection->multi = curl_multi_init();
    SL_ASSERT(connection->multi != NULL);
    return connection;
}

void sl_http_connection_free(sl_http_connection *connection) {
    curl_multi_cleanup(connection->multi);
    free(connection);
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    sl_buffer *body = context;
    if (body->size + size * count > SL_HTTP_MAX_REPLY_BYTES)
        return 0;
    sl_buffer_add(body, (sl_bytes){data, size * count});
    return size * count;
}

static void configure(CURL *curl, const sl_http_request *request) {
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "spanline/" SL_VERSION);
    curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, request->certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, request->key_file);
    if (request->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (request->bypass_proxy)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (request->body.data != NULL) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
}

/* Through the multi interface, since the easy one asks whether to stop only once a second. */
static CURLcode perform(CURL *curl, const sl_http_request *request) {
    sl_http_connection *own = request->connection == NULL ? sl_http_connection_new() : NULL;
    CURLM *multi = (own != NULL ? own : request->connection)->multi;
    SL_ASSERT(curl_multi_add_handle(multi, curl) == CURLM_OK);
    int running = 1, left;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0 &&
           (request->keep_waiting == NULL || request->keep_waiting(request->context)))
        curl_multi_poll(multi, NULL, 0, POLL_MS, NULL);
    const CURLMsg *done = curl_multi_info_read(multi, &left);
    CURLcode code = done != NULL ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, curl);
    if (own != NULL)
        sl_http_connection_free(own);
    return code;
}

static char *copy_header(CURL *curl, const char *name) {
    struct curl_header *header;
    bool is_found = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return is_found ? sl_strdup(header->value) : NULL;
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value != NULL && *value != '\0';
}

/* The variable from which libcurl takes the proxy for this URL, or NULL. */
static const char *proxy_variable(const char *url) {
    static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    const char *const *name = strncasecmp(url, "https:", strlen("https:")) == 0 ? secure : plain;
    while (*name != NULL && !is_set(*name))
        name++;
    return *name;
}

static bool has_port(const char *endpoint, long port) {
    return endpoint != NULL && strtol(strrchr(endpoint, ':') + 1, NULL, 10) == port;
}

/* Before 8.7, libcurl does not say whether no_proxy applied. The port that it reached shows it. */
static bool went_by_proxy(CURL *curl, const char *url) {
    if (!is_set("no_proxy") && !is_set("NO_PROXY"))
        return true;
    long tunnel_status = 0, port = 0;
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    curl_easy_getinfo(curl, CURLINFO_PRIMARY_PORT, &port);
    SL_AUTO_FREE char *server = sl_url_endpoint(url);
    return tunnel_status != 0 || (port > 0 && !has_port(server, port));
}

/* Leaves out the account that the variable may hold. */
static char *describe_proxy(CURL *curl, const sl_http_request *request) {
    const char *variable = request->bypass_proxy ? NULL : proxy_variable(request->url);
    if (variable == NULL || !went_by_proxy(curl, request->url))
        return NULL;
    SL_AUTO_FREE char *endpoint = sl_url_endpoint(getenv(variable));
    return endpoint != NULL ? sl_format("the proxy at %s (%s)", endpoint, variable)
                            : sl_format("the proxy in %s", variable);
}

/* libcurl's own text does not say why, as in "Connection refused". */
static sl_status report_no_connection(CURL *curl, const char *detail, sl_error *err) {
    long code = 0;
    char text[128];
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &code);
    if (code == 0)
        return sl_fail(err, SL_RETRY, "%s", *detail != '\0' ? detail : "no connection");
    return sl_fail(err, SL_RETRY, "%s: %s", strerror_r((int)code, text, sizeof text), detail);
}

static sl_status report(CURL *curl, CURLcode code, const char *detail, sl_error *err) {
    switch (code) {
    case CURLE_OK:
        return SL_OK;
    case CURLE_COULDNT_CONNECT:
        return report_no_connection(curl, detail, err);
    case CURLE_WRITE_ERROR:
        return sl_fail(err, SL_FATAL, "the reply is over %d MiB", SL_HTTP_MAX_REPLY_BYTES >> 20);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return sl_fail(err, SL_FATAL, "the address is not an http or https URL");
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return sl_fail(err, SL_FATAL, "%s", detail);
    default:
        return sl_fail(err, SL_RETRY, "%s", *detail != '\0' ? detail : curl_easy_strerror(code));
    }
}

sl_status sl_http_send(const sl_http_request *request, sl_http_reply *reply, sl_error *err) {
    for (size_t i = 0; i < SL_HTTP_MAX_HEADERS; i++)
        if (request->headers[i] != NULL && strpbrk(request->headers[i], "\r\n") != NULL)
            return sl_fail(err, SL_FATAL, "a header has a line break in it");
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; i < SL_HTTP_MAX_HEADERS; i++)
        if (request->headers[i] != NULL)
            headers = curl_slist_append(headers, request->headers[i]);

    /* From 7.84 on, libcurl's first use initialises it safely on any thread. */
    CURL *curl = curl_easy_init();
    SL_ASSERT(curl != NULL && headers != NULL);
    char detail[CURL_ERROR_SIZE] = "";
    configure(curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply->body);

    sl_status status = report(curl, perform(curl, request), detail, err);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->location = copy_header(curl, "Location");
    reply->range = copy_header(curl, "Range");
    reply->proxy = describe_proxy(curl, request);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return status == SL_RETRY && reply->proxy != NULL ? sl_wrap(err, "through %s", reply->proxy)
                                                      : status;
}

void sl_http_reply_free(sl_http_reply *reply) {
    sl_buffer_free(&reply->body);
    free(reply->location);
    free(reply->range);
    free(reply->proxy);
    *reply = (sl_http_reply){0};
}
