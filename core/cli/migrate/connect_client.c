#include "cli/migrate/connect_client.h"

#include "rpc/http/http.h"
#include "rpc/http/url.h"

/* Connect itself gives up on a request after 90 s. */
enum { TIMEOUT_MS = 100000 };

sl_status sl_connect_client_open(sl_connect_client *client, const char *url, const char *ca_file,
                                 const char *connector, sl_error *err) {
    sl_buffer whole = {0};
    sl_buffer_printf(&whole, "%s%s", strstr(url, "://") == NULL ? "http://" : "", url);
    while (whole.data[whole.size - 1] == '/')
        whole.size--;
    sl_url_facts facts;
    bool is_url = sl_url_inspect(sl_buffer_text(&whole), &facts);
    sl_buffer_add(&whole, SL_LITERAL("/connectors/"));
    sl_url_add_segment(&whole, connector);
    *client = (sl_connect_client){.connector_url = sl_buffer_text(&whole),
                                  .user = getenv("CONNECT_USER"),
                                  .password = getenv("CONNECT_PASSWORD"),
                                  .ca_file = ca_file,
                                  .is_local = facts.is_local};
    /* No message repeats the URL, which may hold a secret. */
    if (!is_url || facts.has_query)
        return sl_fail(err, SL_FATAL, "--url: expected an address such as http://connect:8083");
    if (facts.has_credentials)
        return sl_fail(
            err, SL_FATAL,
            "--url: leave the credentials out, and set CONNECT_USER and CONNECT_PASSWORD");
    if ((client->user == NULL) != (client->password == NULL))
        return sl_fail(err, SL_FATAL, "set both CONNECT_USER and CONNECT_PASSWORD, or neither");
    return *connector != '\0' ? SL_OK : sl_fail(err, SL_FATAL, "the connector's name is empty");
}

void sl_connect_client_close(sl_connect_client *client) {
    free(client->connector_url);
}

static sl_status check_reply(long status, const json_t *content, sl_error *err) {
    const char *message = json_string_value(json_object_get(content, "message"));
    if (status == HTTP_OK && json_is_object(content))
        return SL_OK;
    if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
        return sl_fail(err, SL_FATAL, "HTTP %ld; check CONNECT_USER and CONNECT_PASSWORD", status);
    if (message != NULL)
        return sl_fail(err, SL_FATAL, "HTTP %ld: %.500s", status, message);
    return sl_fail(err, SL_FATAL, "HTTP %ld, and not as Kafka Connect answers; check --url",
                   status);
}

sl_status sl_connect_client_get(const sl_connect_client *client, const char *part, json_t **object,
                                sl_error *err) {
    SL_AUTO_FREE char *url = sl_format("%s/%s", client->connector_url, part);
    sl_http_request request = {.url = url,
                               .headers = {"Accept: application/json"},
                               .user = client->user,
                               .password = client->password,
                               .ca_file = client->ca_file,
                               .bypass_proxy = client->is_local,
                               .timeout_ms = TIMEOUT_MS};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (sl_http_send(&request, &reply, err) != SL_OK)
        return sl_wrap(err, "GET %s", url);
    *object = json_loads(sl_buffer_text(&reply.body), 0, NULL);
    return check_reply(reply.status, *object, err) == SL_OK ? SL_OK : sl_wrap(err, "GET %s", url);
}
