#include "validation.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/text/regex.h"
#include "base/text/topic_pattern.h"
#include "names.h"
#include "properties.h"
#include "rpc/http/url.h"

static sl_status check_optional_topic(const char *option, const char *topic, sl_error *err) {
    if (*topic != '\0' && !names_is_topic(topic))
        return sl_fail(err, SL_FATAL,
                       "%s: \"%s\" must be up to %d letters, digits, dots, dashes and "
                       "underscores",
                       option, topic, TOPIC_MAX_BYTES);
    return SL_OK;
}

static sl_status validate_schema_topic(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    const char *topic = config->schema_topic;
    SL_TRY(check_optional_topic("schema_topic", topic, err));
    if (names_collide(topic, config_topic(setup)) || names_collide(topic, config->checkpoint_topic))
        return sl_fail(err, SL_FATAL,
                       "schema_topic: must differ from topic and from checkpoint_topic");
    return SL_OK;
}

static bool asks_for_compaction(const kafka_config *config) {
    const char *policy = config_cleanup_policy(config);
    return policy != NULL && strstr(policy, "compact") != NULL;
}

static sl_status check_not_the_clusters(const sl_setup *setup, const char *option,
                                        const char *topic, sl_error *err) {
    if (names_is_cluster_topic(config_group(setup), topic))
        return sl_fail(err, SL_FATAL, "%s: the cluster keeps %s for itself; choose another name",
                       option, topic);
    return SL_OK;
}

static sl_status validate_watermark_topic(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    const char *topic = config->watermark_topic;
    if (*topic == '\0')
        return SL_OK;
    SL_TRY(check_optional_topic("watermark_topic", topic, err));
    if (setup->flags & SL_SETUP_NO_WATERMARK)
        return sl_fail(err, SL_FATAL,
                       "watermark_topic: this source reads rows, and so has no watermark. Set it "
                       "to \"\", or read a change stream");
    if (names_collide(topic, config->checkpoint_topic) ||
        names_collide(topic, config->schema_topic))
        return sl_fail(err, SL_FATAL,
                       "watermark_topic: must differ from checkpoint_topic and from schema_topic");
    if (names_may_be_data_topic(config_topic(setup), setup->connector, topic))
        return sl_fail(err, SL_FATAL,
                       "watermark_topic: records could go to %s too, since topic is \"%s\". "
                       "Choose a name that does not fit that pattern",
                       topic, config_topic(setup));
    return check_not_the_clusters(setup, "watermark_topic", topic, err);
}

static sl_status validate_events(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    format_rules rules = config_rules(setup);
    if (rules.has_routes && !rules.has_events)
        return sl_fail(err, SL_FATAL,
                       "topic: {route} stands for an event's route, and the %s format has none. "
                       "Remove it, or set format = \"outbox\"",
                       setup->format);
    if (rules.has_routes && names_is_internal(config_topic(setup)))
        return sl_fail(err, SL_FATAL,
                       "topic: with {route}, it cannot start with _ or a dot, since events could "
                       "then reach Kafka's own topics");
    if (sl_topic_pattern_is_open(config_topic(setup)) && config->topic_routes.count == 0 &&
        config->allowed_topics.count == 0)
        return sl_fail(err, SL_FATAL,
                       "allowed_topics: missing. With the topic \"%s\", a route could name any "
                       "topic, so list those that are for events, or give the name a prefix",
                       config_topic(setup));
    if (rules.has_events && rules.tombstones)
        return sl_fail(err, SL_FATAL,
                       "tombstones: the %s format sends no deletes; remove this option",
                       setup->format);
    return SL_OK;
}

static sl_status validate_format(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    format_rules rules = config_rules(setup);
    if (!rules.keys_name_rows && (rules.tombstones || asks_for_compaction(config)))
        return sl_fail(err, SL_FATAL,
                       "%s: in the %s format a key stands for a table and not a row, so compaction "
                       "would destroy changes; remove %s, or choose another format",
                       rules.tombstones ? "tombstones" : "topic_config", setup->format,
                       rules.tombstones ? "this option" : "cleanup.policy");
    if (rules.tombstones && (setup->flags & SL_SETUP_REFUSES_TOMBSTONES))
        return sl_fail(
            err, SL_FATAL,
            "tombstones: %c%s cannot decode a record without a value; remove this option",
            toupper((unsigned char)*setup->format), setup->format + 1);
    return SL_OK;
}

static sl_status validate_topics(const kafka_config *config, const char *topic, sl_error *err) {
    if (!names_is_template(topic))
        return sl_fail(err, SL_FATAL,
                       "topic: \"%s\" must be 1 to %d letters, digits, dots, dashes and "
                       "underscores, with {table} or {connector} where wanted, or {route} for "
                       "the outbox format",
                       topic, TOPIC_MAX_BYTES);
    for (size_t i = 0; i < config->topic_routes.count; i++)
        if (sl_rewrite_check(config->topic_routes.items[i], err) != SL_OK)
            return sl_wrap(err, "topic_routes: item %zu", i + 1);
    if (!names_is_topic(config->checkpoint_topic))
        return sl_fail(err, SL_FATAL,
                       "checkpoint_topic: \"%s\" must be 1 to %d letters, digits, dots, dashes and "
                       "underscores",
                       config->checkpoint_topic, TOPIC_MAX_BYTES);
    if (names_collide(topic, config->checkpoint_topic))
        return sl_fail(err, SL_FATAL, "topic: records cannot share the checkpoint topic");
    for (size_t i = 0; i < config->topic_config.count; i++) {
        sl_kafka_property pair;
        if (!sl_kafka_property_split(config->topic_config.items[i], &pair))
            return sl_fail(err, SL_FATAL, "topic_config: \"%s\" is not of the form name=value",
                           config->topic_config.items[i]);
    }
    return SL_OK;
}

static sl_status validate_registry_token(const registry_config *registry, sl_error *err) {
    if (!registry->google_auth && registry->credentials != NULL)
        return sl_fail(err, SL_FATAL,
                       "schema_registry_credentials: is used only with schema_registry_google_auth "
                       "= true");
    if (registry->google_auth && registry->user != NULL)
        return sl_fail(err, SL_FATAL,
                       "schema_registry_google_auth: takes the place of schema_registry_user and "
                       "schema_registry_password; remove those");
    if (registry->google_auth &&
        !sl_bytes_start_with(sl_text(registry->url), SL_LITERAL("https://")))
        return sl_fail(err, SL_FATAL,
                       "schema_registry_google_auth: sends a token, so schema_registry must start "
                       "with https://");
    return SL_OK;
}

static sl_status validate_registry(const registry_config *registry, sl_encoding encoding,
                                   sl_error *err) {
    if (registry->url == NULL) {
        if (registry->user != NULL || registry->password != NULL || registry->ca_file != NULL ||
            registry->certificate_file != NULL || registry->key_file != NULL ||
            registry->google_auth || registry->credentials != NULL)
            return sl_fail(err, SL_FATAL,
                           "schema_registry: is missing, though other schema_registry_ options "
                           "are set");
        return SL_OK;
    }
    sl_bytes url = sl_text(registry->url);
    if (!sl_bytes_start_with(url, SL_LITERAL("http://")) &&
        !sl_bytes_start_with(url, SL_LITERAL("https://")))
        return sl_fail(err, SL_FATAL, "schema_registry: must start with http:// or https://");
    /* Messages name the URL, so it must hold no secret. */
    if (strpbrk(registry->url, "@?#,") != NULL)
        return sl_fail(err, SL_FATAL,
                       "schema_registry: must be one URL without a query or an account; use "
                       "schema_registry_user and schema_registry_password");
    if (encoding != SL_ENCODING_AVRO)
        return sl_fail(err, SL_FATAL,
                       "schema_registry: applies only to Avro; remove it, or set encoding to "
                       "\"avro\"");
    if ((registry->user == NULL) != (registry->password == NULL))
        return sl_fail(
            err, SL_FATAL,
            "schema_registry_user: set both it and schema_registry_password, or neither");
    if (registry->key_file != NULL && registry->certificate_file == NULL)
        return sl_fail(err, SL_FATAL, "schema_registry_key: needs schema_registry_certificate");
    return validate_registry_token(registry, err);
}

static sl_status validate_options(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    if (sl_bytes_trim(sl_text(config->bootstrap_servers)).size == 0)
        return sl_fail(err, SL_FATAL, "bootstrap_servers: is empty; give a broker as host:port");
    if (!config->google_auth && (config->credentials != NULL || config->google_principal != NULL))
        return sl_fail(err, SL_FATAL, "%s: is used only with google_auth = true",
                       config->credentials != NULL ? "credentials" : "google_principal");
    SL_TRY(validate_topics(config, config_topic(setup), err));
    SL_TRY(validate_schema_topic(setup, err));
    SL_TRY(check_not_the_clusters(setup, "checkpoint_topic", config->checkpoint_topic, err));
    SL_TRY(check_not_the_clusters(setup, "schema_topic", config->schema_topic, err));
    SL_TRY(validate_watermark_topic(setup, err));
    SL_TRY(validate_events(setup, err));
    SL_TRY(validate_format(setup, err));
    SL_TRY(validate_registry(&config->registry, setup->encoding, err));
    return properties_validate(config, err);
}

/* The worker's policy for sinks that are made through the API ----------------------------------*/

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
        sl_kafka_property pair;
        bool is_valid = sl_kafka_property_split(config->properties.items[i], &pair);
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

static sl_status check_policy(const sl_host *host, const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    if (setup->policy == NULL)
        return SL_OK;
    for (sl_bytes rest = sl_text(config->bootstrap_servers), server;
         config->google_auth && sl_bytes_split(&rest, ',', &server);) {
        SL_AUTO_FREE char *endpoint = sl_bytes_dup(sl_bytes_trim(server));
        if (host->permit_endpoint(setup->policy, endpoint, err) != SL_OK)
            return sl_wrap(err, "bootstrap_servers");
    }
    if (config->registry.google_auth) {
        SL_AUTO_FREE char *endpoint = sl_url_endpoint(config->registry.url);
        if (endpoint == NULL)
            return sl_fail(err, SL_FATAL, "schema_registry: is not a URL");
        if (host->permit_endpoint(setup->policy, endpoint, err) != SL_OK)
            return sl_wrap(err, "schema_registry");
    }
    return check_properties(host, setup, err);
}

sl_status validation_check(const sl_host *host, const sl_setup *setup, sl_error *err) {
    SL_TRY(validate_options(setup, err));
    return check_policy(host, setup, err);
}
