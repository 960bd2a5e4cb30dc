#include "rpc/auth/syntax.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ROOM_IN(member) (sizeof((sl_token *)NULL)->member - 1)

static bool is_made_of(sl_bytes text, const char *allowed, size_t max_bytes) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\0' || strchr(allowed, text.data[i]) == NULL)
            return false;
    return text.size > 0 && text.size <= max_bytes;
}

bool sl_is_access_token(sl_bytes text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return text.size > 0 && text.size <= ROOM_IN(access_token);
}

bool sl_is_principal(sl_bytes text) {
    bool is_federated = sl_bytes_start_with(text, SL_LITERAL("principal://"));
    return is_made_of(text, is_federated ? ALPHANUMERIC "@.-_:/" : ALPHANUMERIC "@.-_+'",
                      ROOM_IN(principal));
}

bool sl_is_project(sl_bytes text) {
    return is_made_of(text, ALPHANUMERIC "-_.:", ROOM_IN(quota_project));
}

sl_bytes sl_url_host(const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *start = scheme_end != NULL ? scheme_end + strlen("://") : url;
    sl_bytes host = {start, strcspn(start, "/?#")};
    const char *user_end = memrchr(host.data, '@', host.size);
    return user_end != NULL ? sl_bytes_after(host, (size_t)(user_end + 1 - start)) : host;
}

bool sl_read_seconds(const json_t *value, int64_t *seconds) {
    if (json_is_string(value))
        return sl_bytes_to_int64(sl_text(json_string_value(value)), seconds);
    *seconds = json_integer_value(value);
    return json_is_integer(value);
}
