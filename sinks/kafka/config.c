#include "config.h"

#include "base/text/regex.h"
#include "names.h"
#include "properties.h"

static const char *const delivery_names[] = {"exactly-once", "at-least-once", NULL};
static const char *const tombstone_names[] = {"false", "true", NULL};
static const char *const strategy_names[] = {"topic", "record", "topic-record", NULL};

const sl_option config_options[] = {
    {.name = "bootstrap_servers",
     .flags = SL_OPTION_REQUIRED | SL_OPTION_ADDRESS,
     .offset = offsetof(kafka_config, bootstrap_servers),
     .help = "Brokers to start from, as host:port with commas between."},
    {.name = "topic",
     .offset = offsetof(kafka_config, topic),
     .fallback = "{connector}.{table}",
     .help = "Where records go. In {table} and {connector}, what Kafka forbids becomes _."},
    {.name = "topic_routes",
     .type = SL_OPTION_LIST,
     .offset = offsetof(kafka_config, topic_routes),
     .help = "Rewrites of that name, each as \"REGEX => REPLACEMENT\", applied in turn like Kafka "
             "Connect's RegexRouter."},
    {.name = "delivery",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(kafka_config, delivery),
     .fallback = "exactly-once",
     .choices = delivery_names,
     .help = "Exactly once needs transactions, and consumers with isolation.level=read_committed."},
    {.name = "checkpoint_topic",
     .offset = offsetof(kafka_config, checkpoint_topic),
     .fallback = "spanline-checkpoints",
     .help = "The compacted topic that holds the position, for exactly once. It can be shared."},
    {.name = "schema_topic",
     .offset = offsetof(kafka_config, schema_topic),
     .fallback = "spanline-schemas",
     .help =
         "Without a registry: the compacted topic that gets each table's Avro schemas, or \"\"."},
    {.name = "properties",
     .type = SL_OPTION_LIST,
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(kafka_config, properties),
     .help = "librdkafka's settings for TLS, SASL and tuning, each as \"name=value\"."},
    {.name = "timeout",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(kafka_config, timeout_ms),
     .fallback = "30s",
     .min = "1s",
     .max = "1h",
     .help = "How long to wait for the brokers or the registry before reporting and retrying."},
    /* A choice without a fallback, so that the format can decide where the user has not. */
    {.name = "tombstones",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(kafka_config, tombstones),
     .choices = tombstone_names,
     .help = "Follow each delete with a record without a value, so that compaction drops the key. "
             "Unless set, only for the debezium format."},
    {.name = "create_topics",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(kafka_config, create_topics),
     .fallback = "true",
     .help = "Create topics that are missing. Existing topics are never changed."},
    {.name = "partitions",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(kafka_config, partitions),
     .min = "1",
     .max = "100000",
     .help = "Of a created topic; the broker's default unless set."},
    {.name = "replication_factor",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(kafka_config, replication_factor),
     .min = "1",
     .max = "10000",
     .help = "Of a created topic, the checkpoint topic too. Unless set, one for each broker up to "
             "three, or the brokers' default if that is more."},
    {.name = "topic_config",
     .type = SL_OPTION_LIST,
     .offset = offsetof(kafka_config, topic_config),
     .help = "Settings of a created topic, each as \"name=value\"."},
    {.name = "google_auth",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(kafka_config, google_auth),
     .fallback = "false",
     .help = "Sign in to Google's Managed Service for Apache Kafka: OAUTHBEARER over TLS."},
    {.name = "credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(kafka_config, credentials),
     .help = "For google_auth: a credentials file; Application Default Credentials unless set."},
    {.name = "google_principal",
     .offset = offsetof(kafka_config, google_principal),
     .help = "For google_auth: the account's email address, where the credentials do not give it."},
    {.name = "schema_registry",
     .flags = SL_OPTION_ADDRESS,
     .offset = offsetof(kafka_config, registry.url),
     .help = "A Schema Registry's URL. With it values have Confluent's framing, else Avro's."},
    {.name = "schema_registry_user",
     .offset = offsetof(kafka_config, registry.user),
     .help = "For basic authentication."},
    {.name = "schema_registry_password",
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(kafka_config, registry.password),
     .help = "For basic authentication."},
    {.name = "schema_registry_ca",
     .type = SL_OPTION_PATH,
     .offset = offsetof(kafka_config, registry.ca_file),
     .help = "A PEM file of authorities to trust in place of the system's."},
    {.name = "schema_registry_certificate",
     .type = SL_OPTION_PATH,
     .offset = offsetof(kafka_config, registry.certificate_file),
     .help = "A client certificate, in PEM."},
    {.name = "schema_registry_key",
     .type = SL_OPTION_PATH,
     .offset = offsetof(kafka_config, registry.key_file),
     .help = "The client certificate's key, unless it is in the same file."},
    {.name = "auto_register_schemas",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(kafka_config, registry.auto_register),
     .fallback = "true",
     .help = "Register schemas. When false, they are only looked up."},
    {.name = "subject_strategy",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(kafka_config, registry.subject_strategy),
     .fallback = "topic",
     .choices = strategy_names,
     .help = "The subject is <topic>-value, <record name> or <topic>-<record name>."},
};

static bool has_format(const sl_setup *setup, const char *name) {
    return strcmp(setup->format, name) == 0;
}

format_rules config_rules(const sl_setup *setup) {
    const kafka_config *config = setup->config;
    bool has_fixed_schema = has_format(setup, "mod") || has_format(setup, "record");
    return (format_rules){.tombstones = config->tombstones == TOMBSTONES_BY_FORMAT
                                            ? has_format(setup, "debezium")
                                            : config->tombstones == TOMBSTONES_ON,
                          .publishes_schemas = setup->encoding == SL_ENCODING_AVRO &&
                                               !has_fixed_schema && config->registry.url == NULL &&
                                               *config->schema_topic != '\0',
                          .keys_name_rows = !has_format(setup, "record")};
}

static sl_status validate_schema_topic(const kafka_config *config, sl_error *err) {
    const char *topic = config->schema_topic;
    if (*topic != '\0' && !names_is_topic(topic))
        return sl_fail(err, SL_FATAL,
                       "schema_topic: \"%s\" must be up to %d letters, digits, dots, dashes and "
                       "underscores",
                       topic, TOPIC_MAX_BYTES);
    if (names_collide(topic, config->topic) || names_collide(topic, config->checkpoint_topic))
        return sl_fail(err, SL_FATAL,
                       "schema_topic: must differ from topic and from checkpoint_topic");
    return SL_OK;
}

const char *config_cleanup_policy(const kafka_config *config) {
    const char *policy = NULL;
    for (size_t i = 0; i < config->topic_config.count; i++) {
        property pair;
        if (property_split(config->topic_config.items[i], &pair) &&
            sl_bytes_equal(pair.name, SL_LITERAL("cleanup.policy")))
            policy = pair.value;
    }
    return policy;
}

static bool asks_for_compaction(const kafka_config *config) {
    const char *policy = config_cleanup_policy(config);
    return policy != NULL && strstr(policy, "compact") != NULL;
}

const char *config_group(const sl_setup *setup) {
    bool is_clustered = setup->size > offsetof(sl_setup, is_clustered) && setup->is_clustered;
    return is_clustered ? setup->worker : NULL;
}

static sl_status check_not_the_clusters(const sl_setup *setup, const char *option,
                                        const char *topic, sl_error *err) {
    if (names_is_cluster_topic(config_group(setup), topic))
        return sl_fail(err, SL_FATAL, "%s: the cluster keeps %s for itself; choose another name",
                       option, topic);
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
    if (rules.tombstones && has_format(setup, "chronon"))
        return sl_fail(err, SL_FATAL,
                       "tombstones: Chronon cannot decode a record without a value; remove this "
                       "option");
    return SL_OK;
}

static sl_status validate_topics(const kafka_config *config, sl_error *err) {
    if (!names_is_template(config->topic))
        return sl_fail(err, SL_FATAL,
                       "topic: \"%s\" must be 1 to %d letters, digits, dots, dashes and "
                       "underscores, with {table} or {connector} where wanted",
                       config->topic, TOPIC_MAX_BYTES);
    for (size_t i = 0; i < config->topic_routes.count; i++)
        if (sl_rewrite_check(config->topic_routes.items[i], err) != SL_OK)
            return sl_wrap(err, "topic_routes: item %zu", i + 1);
    if (!names_is_topic(config->checkpoint_topic))
        return sl_fail(err, SL_FATAL,
                       "checkpoint_topic: \"%s\" must be 1 to %d letters, digits, dots, dashes and "
                       "underscores",
                       config->checkpoint_topic, TOPIC_MAX_BYTES);
    if (names_collide(config->topic, config->checkpoint_topic))
        return sl_fail(err, SL_FATAL, "topic: records cannot share the checkpoint topic");
    for (size_t i = 0; i < config->topic_config.count; i++) {
        property pair;
        if (!property_split(config->topic_config.items[i], &pair))
            return sl_fail(err, SL_FATAL, "topic_config: \"%s\" is not of the form name=value",
                           config->topic_config.items[i]);
    }
    return SL_OK;
}

static sl_status validate_registry(const registry_config *registry, sl_encoding encoding,
                                   sl_error *err) {
    if (registry->url == NULL) {
        if (registry->user != NULL || registry->password != NULL || registry->ca_file != NULL ||
            registry->certificate_file != NULL || registry->key_file != NULL)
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
    return SL_OK;
}

sl_status config_validate(const sl_setup *setup, sl_error *err) {
    const kafka_config *config = setup->config;
    if (sl_bytes_trim(sl_text(config->bootstrap_servers)).size == 0)
        return sl_fail(err, SL_FATAL, "bootstrap_servers: is empty; give a broker as host:port");
    if (!config->google_auth && (config->credentials != NULL || config->google_principal != NULL))
        return sl_fail(err, SL_FATAL, "%s: is used only with google_auth = true",
                       config->credentials != NULL ? "credentials" : "google_principal");
    SL_TRY(validate_topics(config, err));
    SL_TRY(validate_schema_topic(config, err));
    SL_TRY(check_not_the_clusters(setup, "checkpoint_topic", config->checkpoint_topic, err));
    SL_TRY(check_not_the_clusters(setup, "schema_topic", config->schema_topic, err));
    SL_TRY(validate_format(setup, err));
    SL_TRY(validate_registry(&config->registry, setup->encoding, err));
    return properties_validate(config, err);
}
