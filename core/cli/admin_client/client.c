#include "cli/admin_client/client.h"

#include "rpc/http/http.h"
#include "rpc/http/url.h"

/* A change may have to wait for sinks to close, or for Spanner. Kafka Connect allows as long. */
enum { CALL_TIMEOUT_MS = 90000 };
enum { HTTP_BAD_REQUEST = 400, HTTP_UNAUTHORIZED = 401 };

/* Takes the problem. Gives false. */
static bool fail(sl_remote *remote, int exit_status, char *problem) {
    free(remote->problem);
    remote->problem = problem;
    remote->exit_status = exit_status;
    return false;
}

/* NULL if it is unset or empty. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static bool choose_url(sl_remote *remote, const char *flag) {
    const char *given = flag != NULL ? flag : variable("SPANLINE_URL");
    sl_bytes url = sl_text(given != NULL ? given : SL_DEFAULT_URL);
    const char *scheme = strstr(url.data, "://") == NULL ? "http://" : "";
    while (url.size > 0 && url.data[url.size - 1] == '/')
        url.size--;
    remote->url = sl_format("%s%.*s", scheme, SL_SPAN(url));

    /* Neither message repeats the URL, which may hold a secret. */
    const char *origin = flag != NULL ? "--url" : "SPANLINE_URL";
    sl_url_facts facts;
    if (!sl_url_inspect(remote->url, &facts) || facts.has_query)
        return fail(remote, SL_EXIT_USAGE,
                    sl_format("%s: expected an address such as " SL_DEFAULT_URL, origin));
    if (facts.has_credentials)
        return fail(remote, SL_EXIT_USAGE,
                    sl_format("%s: leave the credentials out, and set SPANLINE_USER and "
                              "SPANLINE_PASSWORD",
                              origin));
    remote->is_local = facts.is_local;
    return true;
}

static bool choose_credentials(sl_remote *remote) {
    const char *token = variable("SPANLINE_TOKEN");
    if (token != NULL) {
        remote->token_header =
            sl_format("Authorization: Bearer %.*s", SL_SPAN(sl_bytes_trim(sl_text(token))));
        return true;
    }
    remote->user = variable("SPANLINE_USER");
    remote->password = variable("SPANLINE_PASSWORD");
    if ((remote->user == NULL) != (remote->password == NULL))
        return fail(remote, SL_EXIT_USAGE,
                    sl_strdup("set both SPANLINE_USER and SPANLINE_PASSWORD, or neither"));
    return true;
}

bool sl_remote_open(sl_remote *remote, const sl_remote_flags *flags) {
    *remote = (sl_remote){.ca_file = flags->ca_file, .timeout_ms = CALL_TIMEOUT_MS};
    return choose_url(remote, flags->url) && choose_credentials(remote);
}

void sl_remote_close(sl_remote *remote) {
    free(remote->url);
    free(remote->token_header);
    free(remote->problem);
    *remote = (sl_remote){0};
}

static bool exchange(sl_remote *remote, const char *method, const char *url, const json_t *body,
                     sl_http_reply *reply) {
    SL_AUTO_FREE char *text = body != NULL ? json_dumps(body, JSON_COMPACT) : NULL;
    sl_http_request request = {.url = url,
                               .method = method,
                               .headers = {"Content-Type: application/json", remote->token_header},
                               .user = remote->user,
                               .password = remote->password,
                               .ca_file = remote->ca_file,
                               .bypass_proxy = remote->is_local,
                               .timeout_ms = remote->timeout_ms,
                               .keep_waiting = remote->keep_waiting,
                               .context = remote->context};
    /* Some proxies refuse a PUT or POST that states no length. */
    if (strcmp(method, "GET") != 0)
        request.body = sl_text(text != NULL ? text : "");
    sl_error err;
    if (sl_http_send(&request, reply, &err) == SL_OK)
        return true;
    return fail(remote, SL_EXIT_FAILED,
                sl_format("no answer from a worker at %s: %s; check that it runs, and --url or "
                          "SPANLINE_URL%s",
                          remote->url, err.message,
                          strncmp(url, "https:", 6) == 0 ? ", and --ca-file" : ""));
}

/* `content` is NULL if the reply is not JSON. */
static bool check_reply(sl_remote *remote, long status, const json_t *content) {
    if (status / 100 == 2 && content != NULL)
        return true;
    if (status == HTTP_UNAUTHORIZED) {
        bool has_credentials = remote->token_header != NULL || remote->user != NULL;
        return fail(remote, SL_EXIT_FAILED,
                    sl_format("the worker at %s %s SPANLINE_TOKEN, or SPANLINE_USER and "
                              "SPANLINE_PASSWORD",
                              remote->url,
                              has_credentials ? "refused the credentials; check"
                                              : "needs credentials; set"));
    }
    const char *message = sl_member_text(content, "message");
    if (*message != '\0')
        return fail(remote, status == HTTP_BAD_REQUEST ? SL_EXIT_USAGE : SL_EXIT_FAILED,
                    sl_strdup(message));
    return fail(remote, SL_EXIT_FAILED,
                sl_format("%s did not answer as a worker does (HTTP %ld); check --url or "
                          "SPANLINE_URL",
                          remote->url, status));
}

static bool spell_url(sl_remote *remote, const char *route, const char *connector, sl_buffer *url) {
    size_t before_name = strcspn(route, "{");
    sl_buffer_printf(url, "%s%.*s", remote->url, (int)before_name, route);
    if (connector == NULL)
        return true;
    if (*connector == '\0')
        return fail(remote, SL_EXIT_USAGE, sl_strdup("the connector's name is empty"));
    sl_url_add_segment(url, connector);
    sl_buffer_add(url, sl_text(route + before_name + strlen("{}")));
    return true;
}

json_t *sl_remote_call(sl_remote *remote, const char *method, const char *route,
                       const char *connector, const json_t *body) {
    SL_AUTO(sl_buffer_free) sl_buffer url = {0};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (!spell_url(remote, route, connector, &url) ||
        !exchange(remote, method, sl_buffer_text(&url), body, &reply))
        return NULL;
    json_auto_t *content =
        reply.body.size == 0 ? json_null() : json_loadb(reply.body.data, reply.body.size, 0, NULL);
    return check_reply(remote, reply.status, content) ? json_incref(content) : NULL;
}

/* So that another server's JSON does not pass for a worker with nothing to report. */
static json_t *get_with_member(sl_remote *remote, const char *route, const char *connector,
                               const char *member) {
    enum { HTTP_OK = 200 };
    json_auto_t *reply = sl_remote_call(remote, "GET", route, connector, NULL);
    if (reply == NULL || !check_reply(remote, HTTP_OK, json_object_get(reply, member)))
        return NULL;
    return json_incref(reply);
}

json_t *sl_remote_status(sl_remote *remote) {
    return get_with_member(remote, "/spanline/status", NULL, "connectors");
}

json_t *sl_remote_detail(sl_remote *remote, const char *connector) {
    return get_with_member(remote, "/spanline/connectors/{}", connector, "activity");
}

int sl_remote_complain(const sl_remote *remote) {
    for (sl_bytes rest = sl_text(remote->problem), line; sl_bytes_split(&rest, '\n', &line);)
        if (line.size > 0)
            sl_complain(remote->exit_status, "%.*s", SL_SPAN(line));
    return remote->exit_status;
}
