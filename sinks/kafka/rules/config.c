#include "config.h"

#include "rpc/kafka/properties.h"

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
     .help = "Where records go: {connector}.{table} unless set, and outbox.event.{route} for the "
             "outbox format. In {table} and {connector}, what Kafka forbids becomes _."},
    {.name = "max_routes",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(kafka_config, max_routes),
     .fallback = "100",
     .min = "1",
     .max = "10000",
     .help = "With {route} in topic: how many topics events may go to."},
    {.name = "allowed_topics",
     .type = SL_OPTION_LIST,
     .offset = offsetof(kafka_config, allowed_topics),
     .help = "With {route} in topic: the only topics that events may go to. Required where a name "
             "has no fixed start or end."},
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
     .fallback = DEFAULT_CHECKPOINT_TOPIC,
     .help = "The compacted topic that holds the position, for exactly once. It can be shared."},
    {.name = "schema_topic",
     .offset = offsetof(kafka_config, schema_topic),
     .fallback = DEFAULT_SCHEMA_TOPIC,
     .help =
         "Without a registry: the compacted topic that gets each table's Avro schemas, or \"\"."},
    {.name = "watermark_topic",
     .offset = offsetof(kafka_config, watermark_topic),
     .fallback = "",
     .help = "A compacted topic that tells consumers up to what time they can have every change, "
             "and how far to read for that."},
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
    {.name = "schema_registry_google_auth",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(kafka_config, registry.google_auth),
     .fallback = "false",
     .help = "Sign in to Google's managed Schema Registry, with a bearer token."},
    {.name = "schema_registry_credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(kafka_config, registry.credentials),
     .help =
         "For schema_registry_google_auth: a credentials file; those of the brokers unless set."},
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

format_rules config_rules(const sl_setup *setup) {
    const kafka_config *config = setup->config;
    bool has_fixed_schema = setup->flags & SL_SETUP_FIXED_SCHEMA;
    bool tells_watermarks = *config->watermark_topic != '\0' && setup->replay == NULL &&
                            !(setup->flags & SL_SETUP_NO_WATERMARK);
    bool has_routes = strstr(config_topic(setup), "{route}") != NULL;
    return (format_rules){
        .tombstones = config->tombstones == TOMBSTONES_BY_FORMAT
                          ? (setup->flags & SL_SETUP_EXPECTS_TOMBSTONES) != 0
                          : config->tombstones == TOMBSTONES_ON,
        .publishes_schemas = setup->encoding == SL_ENCODING_AVRO && !has_fixed_schema &&
                             config->registry.url == NULL && *config->schema_topic != '\0',
        .orders_versions =
            !has_fixed_schema && config->registry.url != NULL && config->registry.auto_register,
        .keys_name_rows = !(setup->flags & SL_SETUP_TABLE_KEYS),
        .has_frames = setup->encoding == SL_ENCODING_AVRO && !(setup->flags & SL_SETUP_EVENTS),
        .has_events = setup->flags & SL_SETUP_EVENTS,
        .has_routes = has_routes,
        .tells_watermarks = tells_watermarks,
        .lists_topics = has_routes || tells_watermarks};
}

const char *config_topic(const sl_setup *setup) {
    const char *topic = ((const kafka_config *)setup->config)->topic;
    return topic != NULL                    ? topic
           : setup->flags & SL_SETUP_EVENTS ? "outbox.event.{route}"
                                            : "{connector}.{table}";
}

const char *config_cleanup_policy(const kafka_config *config) {
    const char *policy = NULL;
    for (size_t i = 0; i < config->topic_config.count; i++) {
        sl_kafka_property pair;
        if (sl_kafka_property_split(config->topic_config.items[i], &pair) &&
            sl_bytes_equal(pair.name, SL_LITERAL("cleanup.policy")))
            policy = pair.value;
    }
    return policy;
}

const char *config_group(const sl_setup *setup) {
    return setup->is_clustered ? setup->worker : NULL;
}
