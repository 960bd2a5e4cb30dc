#include "cli/admin_client/client.h"

#include "rpc/http/http.h"
#include "rpc/http/url.h"

/* A change may have to wait for sinks to close, or for Spanner. Kafka Connect allows as long. */
enum { CALL_TIMEOUT_MS = 90000 };

/* Takes the problem. Gives false. */
static bool fail(sl_admin_client *client, int exit_status, char *problem) {
    free(client->problem);
    client->problem = problem;
    client->exit_status = exit_status;
    return false;
}

/* NULL if it is unset or empty. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static bool choose_url(sl_admin_client *client, const char *flag) {
    const char *given = flag != NULL ? flag : variable("SPANLINE_URL");
    const char *url = given != NULL ? given : SL_DEFAULT_URL;
    const char *scheme = strstr(url, "://") == NULL ? "http://" : "";
    client->url = sl_format("%s%.*s", scheme, SL_SPAN(sl_without_final_slashes(url)));

    /* Neither message repeats the URL, which may hold a secret. */
    const char *origin = flag != NULL ? "--url" : "SPANLINE_URL";
    sl_url_facts facts;
    if (!sl_url_inspect(client->url, &facts) || facts.has_query)
        return fail(client, SL_EXIT_USAGE,
                    sl_format("%s: expected an address such as " SL_DEFAULT_URL, origin));
    if (facts.has_credentials)
        return fail(client, SL_EXIT_USAGE,
                    sl_format("%s: leave the credentials out, and set SPANLINE_USER and "
                              "SPANLINE_PASSWORD",
                              origin));
    client->is_local = facts.is_local;
    return true;
}

static bool choose_credentials(sl_admin_client *client) {
    const char *token = variable("SPANLINE_TOKEN");
    if (token != NULL) {
        client->token_header =
            sl_format("Authorization: Bearer %.*s", SL_SPAN(sl_bytes_trim(sl_text(token))));
        return true;
    }
    client->user = variable("SPANLINE_USER");
    client->password = variable("SPANLINE_PASSWORD");
    if ((client->user == NULL) != (client->password == NULL))
        return fail(client, SL_EXIT_USAGE,
                    sl_strdup("set both SPANLINE_USER and SPANLINE_PASSWORD, or neither"));
    return true;
}

sl_admin_client sl_admin_client_open(const sl_admin_client_flags *flags) {
    sl_admin_client client = {
        .ca_file = flags->ca_file, .prints_json = flags->json, .timeout_ms = CALL_TIMEOUT_MS};
    client.is_valid = choose_url(&client, flags->url) && choose_credentials(&client);
    return client;
}

void sl_admin_client_close(sl_admin_client *client) {
    free(client->url);
    free(client->token_header);
    free(client->problem);
    *client = (sl_admin_client){0};
}

static bool send_request(sl_admin_client *client, const char *method, const char *url,
                         const json_t *body, sl_http_reply *reply) {
    SL_AUTO_FREE char *text = body != NULL ? json_dumps(body, JSON_COMPACT) : NULL;
    sl_http_request request = {.url = url,
                               .method = method,
                               .headers = {"Content-Type: application/json", client->token_header},
                               .user = client->user,
                               .password = client->password,
                               .ca_file = client->ca_file,
                               .bypass_proxy = client->is_local,
                               .timeout_ms = client->timeout_ms,
                               .keep_waiting = client->keep_waiting,
                               .context = client->context};
    /* Some proxies refuse a PUT or POST that states no length. */
    if (strcmp(method, "GET") != 0)
        request.body = sl_text(text != NULL ? text : "");
    sl_error err;
    if (sl_http_send(&request, reply, &err) == SL_OK)
        return true;
    return fail(client, SL_EXIT_FAILED,
                sl_format("no answer from a worker at %s: %s; check that it runs, and --url or "
                          "SPANLINE_URL%s",
                          client->url, err.message,
                          strncmp(url, "https:", 6) == 0 ? ", and --ca-file" : ""));
}

/* `content` is NULL if the reply is not JSON. */
static bool check_reply(sl_admin_client *client, long status, const json_t *content) {
    if (status / 100 == 2 && content != NULL)
        return true;
    if (status == HTTP_UNAUTHORIZED) {
        bool has_credentials = client->token_header != NULL || client->user != NULL;
        return fail(client, SL_EXIT_FAILED,
                    sl_format("the worker at %s %s SPANLINE_TOKEN, or SPANLINE_USER and "
                              "SPANLINE_PASSWORD",
                              client->url,
                              has_credentials ? "refused the credentials; check"
                                              : "needs credentials; set"));
    }
    const char *message = sl_member_text(content, "message");
    if (*message != '\0')
        return fail(client, status == HTTP_BAD_REQUEST ? SL_EXIT_USAGE : SL_EXIT_FAILED,
                    sl_strdup(message));
    return fail(client, SL_EXIT_FAILED,
                sl_format("%s did not answer as a worker does (HTTP %ld); check --url or "
                          "SPANLINE_URL",
                          client->url, status));
}

static bool spell_url(sl_admin_client *client, const char *route, const char *connector,
                      sl_buffer *url) {
    size_t before_name = strcspn(route, "{");
    sl_buffer_printf(url, "%s%.*s", client->url, (int)before_name, route);
    if (connector == NULL)
        return true;
    if (*connector == '\0')
        return fail(client, SL_EXIT_USAGE, sl_strdup("the connector's name is empty"));
    sl_url_add_segment(url, connector);
    sl_buffer_add(url, sl_text(route + before_name + strlen("{}")));
    return true;
}

json_t *sl_admin_client_call(sl_admin_client *client, const char *method, const char *route,
                             const char *connector, const json_t *body) {
    SL_AUTO(sl_buffer_free) sl_buffer url = {0};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (!client->is_valid || !spell_url(client, route, connector, &url) ||
        !send_request(client, method, sl_buffer_text(&url), body, &reply))
        return NULL;
    json_auto_t *content =
        reply.body.size == 0 ? json_null() : json_loadb(reply.body.data, reply.body.size, 0, NULL);
    return check_reply(client, reply.status, content) ? json_incref(content) : NULL;
}

/* Requires the member, or another server's JSON could pass for a worker with no connectors. */
static json_t *get_with_member(sl_admin_client *client, const char *route, const char *connector,
                               const char *member) {
    json_auto_t *reply = sl_admin_client_call(client, "GET", route, connector, NULL);
    if (reply == NULL || !check_reply(client, HTTP_OK, json_object_get(reply, member)))
        return NULL;
    return json_incref(reply);
}

json_t *sl_admin_client_status(sl_admin_client *client) {
    return get_with_member(client, "/spanline/status", NULL, "connectors");
}

json_t *sl_admin_client_connector_status(sl_admin_client *client, const char *connector) {
    return get_with_member(client, "/spanline/connectors/{}", connector, "activity");
}

int sl_admin_client_complain(const sl_admin_client *client) {
    for (sl_bytes rest = sl_text(client->problem), line; sl_bytes_split(&rest, '\n', &line);)
        if (line.size > 0)
            sl_complain(client->exit_status, "%.*s", SL_SPAN(line));
    return client->exit_status;
}

bool sl_connector_status_is_halted(const json_t *status) {
    return sl_member_is(status, "activity", "failed") ||
           sl_member_is(status, "activity", "paused") ||
           sl_member_is(status, "activity", "stopped") ||
           sl_member_is(status, "activity", "complete");
}
