#include "spanner/client/config.h"

#include "base/bytes.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

const char *const sl_spanner_priorities[] = {"low", "medium", "high", NULL};

/* Strict, since the name goes into headers. Project ids under a domain have dots and a colon. */
static bool is_database_name(const char *name) {
    static const char *const labels[] = {"projects/", "/instances/", "/databases/"};
    for (size_t i = 0; i < SL_COUNT(labels); i++) {
        if (!sl_bytes_start_with(sl_text(name), sl_text(labels[i])))
            return false;
        name += strlen(labels[i]);
        size_t length = strspn(name, ALPHANUMERIC "-_.:");
        if (length == 0 || length > 128)
            return false;
        name += length;
    }
    return *name == '\0';
}

static sl_status check_identity(const sl_spanner_config *config, sl_setting_error *err) {
    if (config->client_certificate != NULL && config->client_key == NULL)
        return sl_fail_setting(err, "client_certificate", "set client_key too");
    if (config->client_key != NULL && config->client_certificate == NULL)
        return sl_fail_setting(err, "client_key", "set client_certificate too");
    if (config->credentials != NULL && config->credentials_json != NULL)
        return sl_fail_setting(err, "credentials_json",
                               "it takes the place of credentials; remove one");
    if (!config->google_auth && (config->credentials != NULL || config->credentials_json != NULL))
        return sl_fail_setting(err, "google_auth",
                               "when it is false, no credentials are used; remove it or them");
    return SL_OK;
}

sl_status sl_spanner_config_validate(const sl_spanner_config *config, sl_setting_error *err) {
    if (!is_database_name(config->database))
        return sl_fail_setting(err, "database",
                               "write it as projects/PROJECT/instances/INSTANCE/databases/NAME");
    const char *endpoint = config->endpoint;
    if (endpoint != NULL &&
        (*endpoint == '\0' || endpoint[strspn(endpoint, ALPHANUMERIC "-_.:[]")] != '\0'))
        return sl_fail_setting(err, "endpoint", "write it as host:port, with no scheme or path");
    SL_TRY(check_identity(config, err));
    return sl_replica_config_validate(&config->replicas, err);
}

sl_source_facts sl_spanner_facts(const sl_spanner_config *config, sl_string_list *texts) {
    size_t first = texts->count;
    for (sl_bytes rest = sl_text(config->database), part; sl_bytes_split(&rest, '/', &part);)
        sl_string_list_add(texts, part);
    char *const *parts = texts->items + first;
    return (sl_source_facts){
        .project = parts[1], .instance = parts[3], .database = parts[5], .stream = ""};
}
