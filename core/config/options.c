/* The settings of the worker, of a connector, and those that every sink has. */
#include <pthread.h>

#include "config/config.h"
#include "encode/format.h"

static const char *const converters[] = {"json", "json-without-schemas", "avro", NULL};

static const sl_option worker_options[] = {
    {.name = "state_dir",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_worker_config, state_dir),
     .help = "The directory that keeps the connectors' positions. It must outlast the worker. "
             "Required, except in a cluster."},
    {.name = "name",
     .type = SL_OPTION_STRING,
     .fallback = "spanline",
     .offset = offsetof(sl_worker_config, name),
     .help = "Tells this worker from others, for sinks that fence earlier writers by name."},
    {.name = "schema_path",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_worker_config, schema_path),
     .help = "The directory that keeps each table schema that was sent, under its fingerprint. By "
             "default schemas in state_dir."},
    {.name = "threads",
     .type = SL_OPTION_INTEGER,
     .fallback = "0",
     .min = "0",
     .max = "256",
     .offset = offsetof(sl_worker_config, threads),
     .help = "Reader threads. 0 means one for each core that the cgroup allows."},
    {.name = "memory",
     .type = SL_OPTION_BYTES,
     .fallback = "256MiB",
     .min = "1MiB",
     .offset = offsetof(sl_worker_config, memory_bytes),
     .help =
         "The budget for records in flight. Up to half may go to the wide windows of partitions "
         "that are behind, and each running connector has an equal share of the rest."},
    {.name = "max_spill",
     .type = SL_OPTION_BYTES,
     .fallback = "8GiB",
     .min = "1MiB",
     .offset = offsetof(sl_worker_config, max_spill_bytes),
     .help = "The most that the changes of one sink with commit order may take on disk, while they "
             "wait and do not fit in memory."},
    {.name = "plugin_path",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_worker_config, plugin_path),
     .help = "Directories of sink plugins, searched before the bundled ones."},
    {.name = "shutdown_timeout",
     .type = SL_OPTION_DURATION,
     .fallback = "25s",
     .min = "100ms",
     .max = "1h",
     .offset = offsetof(sl_worker_config, shutdown_timeout_ms),
     .help = "How long sinks may take to finish after SIGTERM. Then the worker exits with 1."},
    {.name = "log_level",
     .type = SL_OPTION_CHOICE,
     .choices = sl_log_level_names,
     .fallback = "info",
     .offset = offsetof(sl_worker_config, log_level),
     .help = "The least important kind of line to log."},
    {.name = "log_format",
     .type = SL_OPTION_CHOICE,
     .choices = sl_log_format_names,
     .fallback = "text",
     .offset = offsetof(sl_worker_config, log_format),
     .help = "Lines for people, or one JSON object on each."},
    {.name = "listen",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, listen),
     .help = "The admin API's address and port, or \"\" for none. By default 127.0.0.1:8083, if "
             "that is free."},
    {.name = "api.token",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(sl_worker_config, api.token),
     .help = "A bearer token that the admin API asks for."},
    {.name = "api.user",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, api.user),
     .help = "A name that it asks for, by basic authentication."},
    {.name = "api.password",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(sl_worker_config, api.password),
     .help = "That name's password."},
    {.name = "api.open",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_worker_config, api.is_open),
     .help = "Ask for nothing even on an address that is not loopback, and under any host name."},
    {.name = "api.tls_certificate",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_worker_config, api.tls_certificate),
     .help = "A PEM certificate chain. With it the admin API speaks only HTTPS."},
    {.name = "api.tls_key",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_worker_config, api.tls_key),
     .help = "That certificate's key."},
    {.name = "allowed_paths",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_worker_config, allowed_paths),
     .help = "The directories, and each gs://bucket/prefix, in which connectors made through the "
             "API may read and write."},
    {.name = "allowed_env",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_worker_config, allowed_env),
     .help = "The environment variables that they may read. * stands for any text."},
    {.name = "allowed_endpoints",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_worker_config, allowed_endpoints),
     .help = "The hosts, beside Google's API hosts, to which they may send the worker's Google "
             "credentials. * stands for any text."},
    {.name = "cluster.bootstrap_servers",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, cluster.bootstrap_servers),
     .help = "The Kafka brokers through which workers form a cluster, as host:port with commas "
             "between."},
    {.name = "cluster.group",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, cluster.group),
     .help = "The cluster's name: its consumer group, and the start of its topics and "
             "transactional ids."},
    {.name = "cluster.properties",
     .type = SL_OPTION_LIST,
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(sl_worker_config, cluster.properties),
     .help = "librdkafka's settings for TLS and SASL with those brokers, each as \"name=value\"."},
    {.name = "cluster.google_auth",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_worker_config, cluster.google_auth),
     .help = "Sign in to Google's Managed Service for Apache Kafka: OAUTHBEARER over TLS."},
    {.name = "cluster.credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_worker_config, cluster.credentials),
     .help = "For google_auth: a credentials file; Application Default Credentials unless set."},
    {.name = "cluster.google_principal",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, cluster.google_principal),
     .help = "For google_auth: the account's email address, where the credentials do not give it."},
    {.name = "cluster.session_timeout",
     .type = SL_OPTION_DURATION,
     .fallback = "10s",
     .min = "1s",
     .max = "5m",
     .offset = offsetof(sl_worker_config, cluster.session_timeout_ms),
     .help = "How long a worker may be silent before its tasks move. Brokers refuse under 6s by "
             "default."},
    {.name = "cluster.replication_factor",
     .type = SL_OPTION_INTEGER,
     .min = "1",
     .max = "10000",
     .offset = offsetof(sl_worker_config, cluster.replication_factor),
     .help = "Of the cluster's topics, where they are created. Unless set, 3, or the number of "
             "brokers if that is less."},
    {.name = "kafka.bootstrap_servers",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_worker_config, kafka.bootstrap_servers),
     .help = "The brokers for Kafka sinks that name none, and for Debezium's configs. Any other "
             "setting of the Kafka sink may stand beside it, as a default for those."},
    {.name = "kafka.converter",
     .type = SL_OPTION_CHOICE,
     .choices = converters,
     .offset = offsetof(sl_worker_config, kafka.converter),
     .help = "For Debezium's configs that name no converter: the one that Kafka Connect's worker "
             "had."},
};

static const sl_option connector_options[] = {
    {.name = "name",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_connector_config, name),
     .help = "The position is stored under this name, so a new name is a new start."},
    {.name = "tasks",
     .type = SL_OPTION_INTEGER,
     .fallback = "1",
     .min = "1",
     .max = "1024",
     .offset = offsetof(sl_connector_config, tasks),
     .help =
         "In a cluster, the tasks that share a change stream. A lone worker, or a query, has one."},
};

static const char *const error_policies[] = {"fail", "dead-letter", NULL};
static const char *const orders[] = {"row", "commit", NULL};

static const sl_option sink_identity_options[] = {
    {.name = "name",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_sink_config, name),
     .help = "The sink's checkpoint is stored under this name. It has no dots."},
    {.name = "type",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_sink_config, type),
     .help = "The plugin, such as \"file\"."},
    {.name = "format",
     .type = SL_OPTION_CHOICE,
     .choices = sl_format_names,
     .fallback = "mod",
     .offset = offsetof(sl_sink_config, format_index),
     .help = "What a record holds."},
};

static const sl_option sink_selection_options[] = {
    {.name = "tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_sink_config, tables),
     .help = "Only these tables. Letter case is ignored, * stands for any text, and /.../ is a "
             "regular expression."},
    {.name = "exclude_tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_sink_config, exclude_tables),
     .help = "Not these tables, even if tables names them."},
    {.name = "operations",
     .type = SL_OPTION_CHOICES,
     .choices = sl_operation_names,
     .fallback = "INSERT, UPDATE, DELETE",
     .offset = offsetof(sl_sink_config, operations),
     .help = "Only these kinds of change."},
    {.name = "exclude_system_deletes",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_sink_config, exclude_system_deletes),
     .help = "Not the deletes that Spanner makes itself, as for a TTL."},
    {.name = "exclude_tags",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_sink_config, exclude_tags),
     .help = "Not the transactions with these tags. * stands for any text."},
};

static const sl_option sink_other_options[] = {
    {.name = "unrelated_tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_sink_config, unrelated_tables),
     .help =
         "Tables that are not a new or former name of any table that this sink's settings name."},
    {.name = "order",
     .type = SL_OPTION_CHOICE,
     .choices = orders,
     .offset = offsetof(sl_sink_config, order),
     .help =
         "Each row's changes in order; or whole transactions in commit order, which takes about "
         "a heartbeat longer and allows one task. By default row, and commit for outbox."},
    {.name = "commit_interval",
     .type = SL_OPTION_DURATION,
     .fallback = "1s",
     .min = "1ms",
     .max = "1h",
     .offset = offsetof(sl_sink_config, commit_interval_ms),
     .help = "How often the sink makes its records durable and its position is saved. Commits "
             "start early by the time that they take and up to 50ms more, but by half of this at "
             "most. For files in a bucket the default is 10s."},
    {.name = "on_error",
     .type = SL_OPTION_CHOICE,
     .choices = error_policies,
     .fallback = "fail",
     .offset = offsetof(sl_sink_config, on_error),
     .help = "What to do about a record that the sink can never take: stop the connector, or keep "
             "the record as a dead letter and go on."},
    {.name = "dead_letter_path",
     .type = SL_OPTION_PATH,
     .flags = SL_OPTION_OR_BUCKET,
     .offset = offsetof(sl_sink_config, dead_letter_path),
     .help = "The directory, or gs://bucket/prefix, that keeps dead letters. By default "
             "dead-letters in state_dir."},
    {.name = "dead_letter_credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_sink_config, dead_letter_credentials),
     .help = "A Google credentials file for that bucket. By default, Application Default "
             "Credentials."},
    {.name = "dead_letter_endpoint",
     .flags = SL_OPTION_GOOGLE_ENDPOINT,
     .offset = offsetof(sl_sink_config, dead_letter_endpoint),
     .help = "For that bucket: host:port, reached over TLS. By default storage.googleapis.com. "
             "STORAGE_EMULATOR_HOST takes its place, without credentials."},
    {.name = "dead_letter_ca_file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_sink_config, dead_letter_ca_file),
     .help = "For that bucket: PEM certificates to trust in place of the system's."},
};

const sl_option_table sl_worker_options = SL_OPTION_TABLE(worker_options);
const sl_option_table sl_connector_options = SL_OPTION_TABLE(connector_options);

sl_sink_bindings sl_sink_bindings_make(sl_sink_config *sink, void *const *format_values) {
    sl_sink_bindings all = {0};
    all.items[all.count++] = (sl_binding){SL_OPTION_TABLE(sink_identity_options), sink};
    all.items[all.count++] = (sl_binding){sl_shared_format_options, &sink->format_config};
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++)
        all.items[all.count++] = (sl_binding){sl_formats[i]->options, format_values[i]};
    all.items[all.count++] = (sl_binding){SL_OPTION_TABLE(sink_selection_options), sink};
    all.items[all.count++] = (sl_binding){sl_column_options, &sink->format_config};
    all.items[all.count++] = (sl_binding){SL_OPTION_TABLE(sink_other_options), sink};
    return all;
}

static SL_VECTOR(sl_option) all_sink_options;

static void list_sink_options(void) {
    sl_sink_config unused;
    sl_sink_bindings all = sl_sink_bindings_make(&unused, (void *[SL_FORMAT_COUNT]){0});
    for (size_t i = 0; i < all.count; i++)
        for (size_t j = 0; j < all.items[i].table.count; j++)
            *SL_PUSH(&all_sink_options) = all.items[i].table.options[j];
}

sl_option_table sl_sink_options(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_sink_options);
    return (sl_option_table){all_sink_options.items, all_sink_options.count};
}
