#include "admin/server/request_dispatch.h"

#include <strings.h>
#include <unistd.h>

#include "admin/routes/routes.h"
#include "admin/server/connection_limits.h"
#include "admin/server/peer_user.h"
#include "base/json/document.h"

enum {
    MAX_BODY_BYTES = 1 << 20,
    MAX_BODY_VALUES = 1 << 16,
    /* A body is held as it came, as the parser's copy and current token, and as strings. */
    BODY_COPIES = 4,
};

typedef struct pending_request {
    struct MHD_Connection *connection;
    sl_connection_slot *slot;
    sl_request request;
    sl_route_needs needs;
    sl_buffer body;
    sl_reply reply; /* Once it has a status, the rest of the body is dropped. */
} pending_request;

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A browser would answer Basic with a dialog of its own, so the status page gets a scheme that no
 * browser knows, with the fields that its form needs. */
static const char *challenge_for(const sl_api_config *api, struct MHD_Connection *connection) {
    if (!sl_same_text(header(connection, "X-Requested-With"), "spanline-page"))
        return api->user != NULL ? "Basic realm=\"spanline\"" : "Bearer";
    if (api->user == NULL)
        return "Form takes=\"token\"";
    return api->token == NULL ? "Form takes=\"password\"" : "Form takes=\"password token\"";
}

/* Asking for text/html is not enough, since Java's HTTP client does that by default. */
static bool is_browser_at_root(struct MHD_Connection *connection, const char *path) {
    const char *accept = header(connection, "Accept");
    return strcmp(path, "/") == 0 && accept != NULL &&
           sl_bytes_start_with(sl_text(accept), SL_LITERAL("text/html")) &&
           strstr(accept, "application/xhtml+xml") != NULL;
}

static enum MHD_Result send_reply(const sl_api_config *api, struct MHD_Connection *connection,
                                  const sl_reply *reply) {
    const char *const headers[][2] = {
        {"Content-Type", reply->content_type},
        {"Location", reply->location},
        {"WWW-Authenticate", reply->status == 401 ? challenge_for(api, connection) : NULL},
        {"Retry-After", reply->status == 503 ? "1" : NULL},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"}};
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_MUST_COPY);
    if (response == NULL)
        return MHD_NO;
    for (size_t i = 0; i < SL_COUNT(headers); i++)
        if (headers[i][1] != NULL)
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result add_argument(void *request, enum MHD_ValueKind kind, const char *name,
                                    const char *value) {
    (void)kind;
    *SL_PUSH(&((sl_request *)request)->arguments) = (sl_argument){name, value != NULL ? value : ""};
    return MHD_YES;
}

static bool is_json(const char *content_type) {
    static const char json[] = "application/json";
    return content_type != NULL && strcspn(content_type, "; ") == strlen(json) &&
           strncasecmp(content_type, json, strlen(json)) == 0;
}

/* Refusals. Each check leaves the reply empty if the request may go on. ------------------------*/

static void refuse_size(sl_reply *reply) {
    sl_reply_error(reply, 413, "A request's body may have %d bytes at most.", MAX_BODY_BYTES);
}

static bool reserve(pending_request *self, size_t bytes) {
    if (sl_connection_slot_reserve(self->slot, bytes))
        return true;
    sl_reply_error(&self->reply, 503, "Too many requests are under way; try again in a moment.");
    return false;
}

static void check_user(pending_request *self) {
    int socket =
        MHD_get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    uid_t user = 0;
    sl_error err;
    if (sl_peer_user(socket, &user, &err) != SL_OK)
        sl_reply_error(&self->reply, 403,
                       "Without credentials only the worker's user and root may do this, and the "
                       "worker cannot tell who this client is: %s. Set worker.api.token and send "
                       "it, or set worker.api.open to let every user in.",
                       err.message);
    else if (user != 0 && user != geteuid())
        sl_reply_error(&self->reply, 403,
                       "Without credentials only the worker's user (uid %u) and root may do this, "
                       "and this client has uid %u. Use sudo, or set worker.api.token and send it.",
                       geteuid(), user);
}

static void check_access(pending_request *self) {
    sl_headers headers = {header(self->connection, "Host"), header(self->connection, "Origin"),
                          header(self->connection, "Authorization")};
    switch (sl_route_access_check(&self->request.admin->config->worker.api, &headers,
                                  self->needs.access)) {
    case SL_ADMITTED:
        break;
    case SL_ADMITTED_IF_OWNER:
        check_user(self);
        break;
    case SL_FOREIGN_ORIGIN:
        sl_reply_error(&self->reply, 403, "Requests from other sites' pages are refused.");
        break;
    case SL_FOREIGN_HOST:
        sl_reply_error(&self->reply, 403,
                       "Without credentials this worker answers only as localhost or 127.0.0.1. "
                       "For another name, set worker.api.token or worker.api.open.");
        break;
    case SL_UNAUTHORIZED:
        sl_reply_error(&self->reply, 401,
                       "This worker needs credentials: worker.api.token as a bearer token, or "
                       "worker.api.user and its password.");
        break;
    }
}

/* The steps of a request -----------------------------------------------------------------------*/

static void take_headers(pending_request *self) {
    MHD_get_connection_values(self->connection, MHD_GET_ARGUMENT_KIND, add_argument,
                              &self->request);
    self->needs = sl_route_needs_of(&self->request);
    check_access(self);
    if (self->reply.status != 0)
        return;
    const char *length = header(self->connection, "Content-Length");
    if (!self->needs.exists)
        sl_route(&self->request, &self->reply);
    else if (length != NULL && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
        refuse_size(&self->reply);
    else if (self->needs.takes_body)
        reserve(self, 0);
}

static void take_piece(pending_request *self, sl_bytes piece) {
    if (!self->needs.takes_body || self->reply.status != 0)
        return;
    if (self->body.size + piece.size > MAX_BODY_BYTES)
        refuse_size(&self->reply);
    else if (reserve(self, BODY_COPIES * piece.size))
        sl_buffer_add(&self->body, piece);
    if (self->reply.status != 0) {
        sl_buffer_free(&self->body);
        sl_connection_slot_finish_request(self->slot);
    }
}

/* NULL once it has filled the reply. Owns: the caller. */
static json_t *parse_body(pending_request *self) {
    sl_bytes text = sl_buffer_bytes(&self->body);
    size_t values = sl_json_document_count_values(text);
    json_t *body = NULL;
    sl_json_flaw flaw;
    if (!is_json(header(self->connection, "Content-Type")))
        sl_reply_error(&self->reply, 415,
                       "HTTP 415 Unsupported Media Type: send Content-Type: application/json");
    else if (values > MAX_BODY_VALUES)
        sl_reply_error(&self->reply, 400, "A request's body may have %d JSON values at most.",
                       MAX_BODY_VALUES);
    else if (reserve(self, values * SL_JSON_BYTES_PER_VALUE) &&
             (body = sl_json_document_read(text, &flaw)) == NULL)
        sl_reply_error(&self->reply, 400, "The body is not valid JSON at line %d, column %d: %s.",
                       flaw.line, flaw.column, flaw.cause);
    return body;
}

static void answer(pending_request *self) {
    if (self->reply.status != 0 || (!self->needs.is_probe && !reserve(self, 0)))
        return;
    sl_connection_slot_start_handling(self->slot);
    json_auto_t *body = self->body.size > 0 ? parse_body(self) : NULL;
    self->request.body = body;
    if (self->reply.status == 0)
        sl_route(&self->request, &self->reply);
}

/* Called once with the headers, then with each piece of the body, then once more. A reply to the
 * first call ends the connection with the body unread, and none can be given to a piece. */
enum MHD_Result sl_request_dispatch(void *admin, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *piece, size_t *piece_size, void **state) {
    (void)version;
    pending_request *self = *state;
    if (self == NULL) {
        *state = self = sl_alloc(sizeof *self);
        self->connection = connection;
        self->slot =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        self->request = (sl_request){.admin = admin,
                                     .method = method,
                                     .path = is_browser_at_root(connection, path) ? "/ui" : path};
        take_headers(self);
        if (self->reply.status == 0)
            return MHD_YES;
    } else if (*piece_size > 0) {
        take_piece(self, (sl_bytes){piece, *piece_size});
        *piece_size = 0;
        return MHD_YES;
    } else {
        answer(self);
    }
    enum MHD_Result result =
        send_reply(&self->request.admin->config->worker.api, connection, &self->reply);
    sl_buffer_free(&self->reply.body);
    sl_buffer_free(&self->body);
    sl_connection_slot_finish_request(self->slot);
    return result;
}

void sl_request_dispatch_completed(void *context, struct MHD_Connection *connection, void **state,
                                   enum MHD_RequestTerminationCode code) {
    (void)context, (void)connection, (void)code;
    pending_request *self = *state;
    if (self == NULL)
        return;
    free(self->request.arguments.items);
    sl_buffer_free(&self->body);
    sl_reply_free(&self->reply);
    free(self);
    *state = NULL;
}
