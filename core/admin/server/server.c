#include "admin/server/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "admin/server/connection_limits.h"
#include "admin/server/request_dispatch.h"
#include "base/os/file.h"
#include "config/admin_address.h"

enum {
    /* libmicrohttpd also counts those that have lost their slots and are about to end. */
    MAX_CONNECTIONS = 3 * SL_MAX_CONNECTION_SLOTS,
    MAX_QUEUED_CONNECTIONS = 4096,
    MAX_HEADER_BYTES = 32 << 10,
    MAX_PEM_BYTES = 1 << 20
};

struct sl_server {
    sl_admin *admin;
    const sl_api_config *api;
    int socket; /* Once `limits` is set, libmicrohttpd closes it. */
    sl_buffer certificate, key;
    struct MHD_Daemon *daemon;
    sl_connection_limits *limits;
};

/* Connections ----------------------------------------------------------------------------------*/

/* For a socket that listens, Linux gives the length of its queue in place of the unacknowledged
 * segments. */
static size_t count_queued(int listener) {
    struct tcp_info info = {0};
    getsockopt(listener, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_unacked;
}

/* Thread: the one that accepts, so while this waits for a slot, later clients wait in order. */
static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code) {
    const sl_server *server = context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        sl_connection_slot_leave(*slot);
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *slot = sl_connection_slot_take(server->limits, socket, count_queued(server->socket));
}

/* The router decodes each part by itself. NOLINTNEXTLINE(readability-non-const-parameter) */
static size_t leave_encoded(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    return strlen(text);
}

/* The server's life ----------------------------------------------------------------------------*/

static char *name_of(const sl_address *address) {
    char host[HOST_NAME_MAX + 1] = "";
    bool is_v6 = address->any.sa_family == AF_INET6;
    unsigned port = ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port);
    inet_ntop(address->any.sa_family,
              is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
              sizeof host);
    bool is_any = strcmp(host, "::") == 0 || strcmp(host, "0.0.0.0") == 0;
    if (is_any)
        gethostname(host, sizeof host - 1);
    return sl_format(is_v6 && !is_any ? "[%s]:%u" : "%s:%u", host, port);
}

/* Gives errno, or 0. */
static int take_address(sl_server *server, const char *text) {
    sl_address address;
    if (!sl_address_parse(text, &address))
        return EINVAL;
    socklen_t size = address.any.sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    server->socket = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server->socket < 0 ||
        setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(server->socket, &address.any, size) != 0 ||
        listen(server->socket, MAX_QUEUED_CONNECTIONS) != 0 ||
        getsockname(server->socket, &address.any, &size) != 0)
        return errno;
    free(server->admin->worker_id);
    server->admin->worker_id = name_of(&address);
    return 0;
}

static sl_status read_tls_files(sl_server *server, sl_error *err) {
    if (server->api->tls_key == NULL)
        return SL_OK;
    if (sl_read_file(server->api->tls_certificate, MAX_PEM_BYTES, &server->certificate, err) !=
        SL_OK)
        return sl_wrap(err, "worker.api.tls_certificate");
    if (sl_read_file(server->api->tls_key, MAX_PEM_BYTES, &server->key, err) != SL_OK)
        return sl_wrap(err, "worker.api.tls_key");
    return SL_OK;
}

sl_status sl_server_open(sl_admin *admin, sl_server **out, sl_error *err) {
    const sl_worker_config *config = &admin->config->worker;
    *out = NULL;
    if (config->listen != NULL && *config->listen == '\0')
        return SL_OK;
    SL_AUTO(sl_server_close) sl_server *server = sl_alloc(sizeof *server);
    *server = (sl_server){.api = &config->api, .socket = -1, .admin = admin};
    SL_TRY(read_tls_files(server, err));

    int code = take_address(server, config->listen != NULL ? config->listen : SL_DEFAULT_LISTEN);
    if (code != 0 && config->listen != NULL)
        return sl_fail_errno(err, code, "worker.listen: listen on %s", config->listen);
    /* Two workers on one machine should not need a setting for an API that nobody asked for. */
    if (code != 0) {
        sl_log(NULL, SL_LOG_WARN,
               "no admin API, since " SL_DEFAULT_LISTEN
               " is not free; set worker.listen to another port, or to \"\"");
        return SL_OK;
    }
    *out = server;
    server = NULL;
    return SL_OK;
}

sl_status sl_server_start(sl_server *server, sl_error *err) {
    if (server == NULL)
        return SL_OK;
    bool has_tls = server->api->tls_key != NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)sl_request_dispatch_completed, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_encoded, NULL},
        {has_tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, sl_buffer_text(&server->key)},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, sl_buffer_text(&server->certificate)},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (has_tls ? MHD_USE_TLS : 0);
    server->limits = sl_connection_limits_new();
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, sl_request_dispatch, server->admin,
                                      MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon == NULL)
        return sl_fail(err, SL_FATAL, "the admin API did not start%s",
                       has_tls ? "; worker.api.tls_certificate and tls_key must be a matching pair "
                                 "in PEM, with no passphrase"
                               : "");
    SL_AUTO_FREE char *url =
        sl_format("%s://%s", has_tls ? "https" : "http", server->admin->worker_id);
    sl_log(NULL, SL_LOG_INFO, "admin API at %s and status page at %s/ui", url, url);
    return SL_OK;
}

void sl_server_close(sl_server **pointer) {
    sl_server *server = *pointer;
    if (server == NULL)
        return;
    if (server->daemon != NULL)
        MHD_stop_daemon(server->daemon);
    if (server->limits == NULL)
        sl_fd_close(&server->socket);
    sl_connection_limits_destroy(server->limits);
    sl_buffer_free(&server->certificate);
    sl_buffer_free(&server->key);
    free(server);
    *pointer = NULL;
}
