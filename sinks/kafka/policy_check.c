#include "policy_check.h"

#include <fnmatch.h>
#include <strings.h>

#include "properties.h"

/* Kerberos runs a shell command, with the worker's tickets. The next three load libraries. With the
 * last, newer versions ask the machine's metadata server for a token. */
static const char *const unsafe_names[] = {"sasl.kerberos.*", "ssl.engine.*", "ssl.providers",
                                           "*.library.*", "sasl.oauthbearer.metadata.*"};

static sl_status refuse(const char *what, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "properties: %s can run or load code, so it works only in the worker's "
                   "configuration file, not through the API",
                   what);
}

static sl_status check_property(const sl_host *host, const sl_policy *policy, const char *name,
                                const char *value, sl_error *err) {
    for (size_t i = 0; i < SL_COUNT(unsafe_names); i++)
        if (fnmatch(unsafe_names[i], name, 0) == 0)
            return refuse(name, err);
    bool is_search = strcmp(value, "probe") == 0 && strstr(name, "ca.location") != NULL;
    bool is_path = fnmatch("*.location", name, 0) == 0 || fnmatch("*.file", name, 0) == 0;
    if (is_path && !is_search && host->permit_path(policy, value, err) != SL_OK)
        return sl_wrap(err, "properties: %s", name);
    return SL_OK;
}

static sl_status check_properties(const sl_host *host, const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    bool uses_sasl = false, is_kerberos = !config->google_auth; /* librdkafka's default. */
    for (size_t i = 0; i < config->properties.count; i++) {
        property pair;
        bool is_valid = property_split(config->properties.items[i], &pair);
        SL_ASSERT(is_valid);
        SL_AUTO_FREE char *name = sl_bytes_dup(pair.name);
        SL_TRY(check_property(host, setup->policy, name, pair.value, err));
        if (strcmp(name, "security.protocol") == 0)
            uses_sasl = strcasestr(pair.value, "sasl") != NULL;
        if (strcmp(name, "sasl.mechanism") == 0 || strcmp(name, "sasl.mechanisms") == 0)
            is_kerberos = strcasestr(pair.value, "GSSAPI") != NULL || *pair.value == '\0';
    }
    return uses_sasl && is_kerberos ? refuse("GSSAPI, the default sasl.mechanism,", err) : SL_OK;
}

sl_status permission_check(const sl_host *host, const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    if (setup->policy == NULL)
        return SL_OK;
    for (sl_bytes rest = sl_text(config->bootstrap_servers), server;
         config->google_auth && sl_bytes_split(&rest, ',', &server);) {
        SL_AUTO_FREE char *endpoint = sl_bytes_dup(sl_bytes_trim(server));
        if (host->permit_endpoint(setup->policy, endpoint, err) != SL_OK)
            return sl_wrap(err, "bootstrap_servers");
    }
    return check_properties(host, setup, err);
}
