#include "rpc/http/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <strings.h>

#include "base/text/percent.h"

static bool is_local_host(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
               address.s_addr == INADDR_ANY;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           strcmp(host, "[::]") == 0;
}

static bool is_http(const char *scheme) {
    return strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0;
}

/* Whether the URL has the part, and it passes the test, if there is one. */
static bool has_part(CURLU *url, CURLUPart part, bool (*test)(const char *text)) {
    char *text = NULL;
    bool passes = curl_url_get(url, part, &text, 0) == CURLUE_OK && (test == NULL || test(text));
    curl_free(text);
    return passes;
}

bool sl_url_inspect(const char *url, sl_url_facts *facts) {
    CURLU *parsed = curl_url();
    SL_ASSERT(parsed != NULL);
    bool is_valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    has_part(parsed, CURLUPART_SCHEME, is_http);
    *facts = (sl_url_facts){.is_local = has_part(parsed, CURLUPART_HOST, is_local_host),
                            .has_credentials = has_part(parsed, CURLUPART_USER, NULL),
                            .has_query = strpbrk(url, "?#") != NULL};
    curl_url_cleanup(parsed);
    return is_valid;
}

char *sl_url_endpoint(const char *url) {
    CURLU *parsed = curl_url();
    SL_ASSERT(parsed != NULL);
    char *host = NULL, *port = NULL, *endpoint = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME) ==
            CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK)
        endpoint = sl_format("%s:%s", host, port);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return endpoint;
}

/* Dots are escaped too, or ".." would name the parent. */
static bool is_plain(uint8_t byte) {
    return sl_is_unreserved(byte) && byte != '.' && byte != '~';
}

void sl_url_add_segment(sl_buffer *url, const char *text) {
    sl_percent_encode(url, sl_text(text), is_plain);
}
