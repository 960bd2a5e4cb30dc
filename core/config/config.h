/* A checked configuration, with its references resolved and its plugins loaded.
 * Thread: constant once made. */
#pragma once

#include "config/plugin_loader.h"
#include "config/spec.h"
#include "encode/formats/registry.h"
#include "model/source.h"

enum { SL_MAX_SINKS = 32, SL_MAX_CONNECTORS = 256, SL_MAX_TASKS = 1024, SL_MAX_NAME_BYTES = 64 };

typedef struct sl_api_config {
    const char *token, *user, *password, *tls_certificate, *tls_key;
    bool is_open;
} sl_api_config;

typedef struct sl_cluster_config {
    const char *bootstrap_servers, *group; /* Both NULL for a lone worker. */
    sl_strings properties;
    int64_t session_timeout_ms, replication_factor;
    bool google_auth;
    const char *credentials, *google_principal;
} sl_cluster_config;

enum {
    SL_CONVERTER_UNCHOSEN = -1,
    SL_CONVERTER_JSON,
    SL_CONVERTER_JSON_WITHOUT_SCHEMAS,
    SL_CONVERTER_AVRO,
};

/* The rest of the block is the Kafka plugin's: see config/kafka_defaults.h. */
typedef struct sl_worker_kafka {
    const char *bootstrap_servers; /* NULL if there is no block. */
    int32_t converter;
} sl_worker_kafka;

typedef struct sl_worker_config {
    const char *name, *state_dir, *schema_path, *listen;
    sl_strings plugin_path, allowed_paths, allowed_env, allowed_endpoints;
    sl_api_config api;
    sl_cluster_config cluster;
    sl_worker_kafka kafka;
    int64_t threads, memory_bytes, max_spill_bytes, shutdown_timeout_ms;
    int32_t log_level, log_format;
} sl_worker_config;

static inline bool sl_is_clustered(const sl_worker_config *worker) {
    return worker->cluster.group != NULL;
}

typedef enum sl_error_policy { SL_ON_ERROR_FAIL, SL_ON_ERROR_DEAD_LETTER } sl_error_policy;

enum { SL_ORDER_UNCHOSEN = -1, SL_ORDER_ROW, SL_ORDER_COMMIT };

typedef struct sl_sink_config {
    const char *name, *type;
    const char *dead_letter_path, *dead_letter_credentials, *dead_letter_endpoint,
        *dead_letter_ca_file;
    sl_format_config format_config;
    bool writes_parquet; /* Its records are then in Avro. */
    int32_t format_index, on_error;
    int32_t order; /* Never unchosen once the config is made. */
    sl_strings tables, exclude_tables, exclude_tags, unrelated_tables;
    sl_strings replayed_tables; /* A replay's choice among those; empty for all. */
    bool exclude_system_deletes;
    uint32_t operations; /* A bit for each sl_operation. */
    int64_t commit_interval_ms;

    const sl_plugin *plugin;
    void *plugin_config;
    const char *kafka_topic,
        *kafka_brokers; /* A Kafka sink's, to compare with others. Else NULL. */
    sl_delivery delivery;
    /* The plugin's. SL_SINK_MIRRORS_TABLES is also set where the format makes the tombstones, and
     * never for a sink that takes no deletes. */
    sl_sink_traits traits;
} sl_sink_config;

typedef struct sl_connector_config {
    const char *name;
    int64_t tasks;             /* As it was asked for. */
    uint32_t task, task_count; /* Which this is, of how many there are. */

    const sl_worker_config *worker;
    const sl_source_type *source_type;
    void *source_config;
    char *source_identity;
    SL_VECTOR(sl_sink_config) sinks;
    const sl_policy *policy;
    const char *replay; /* The name of the replay that this is, or NULL. */
    bool keeps_newer;   /* For a replay of changes or letters: see SL_SETUP_KEEP_NEWER. */
    /* For a replay: the live connector's known tables, as entries. May be NULL. */
    const struct sl_entries *live_tables;
    sl_option_memory memory;
} sl_connector_config;

/* Start with {.source_types = ..., .plugins.host = ...}. It points into itself, so it must not be
 * moved. */
typedef struct sl_config {
    const sl_source_type *const *source_types; /* Ends with NULL. */
    sl_plugins plugins;

    sl_worker_config worker;
    sl_settings kafka_settings; /* The plugin's part of worker.kafka, as it was written. */
    SL_VECTOR(sl_connector_config) connectors;
    sl_option_memory memory;
} sl_config;

/* The option tables, in options.c. */

extern const sl_option_table sl_worker_options, sl_connector_options;
/* What every sink takes beside its plugin's options. For listing only: the offsets are into several
 * structs. */
sl_option_table sl_sink_options(void);

typedef struct sl_sink_bindings {
    sl_binding items[SL_FORMAT_COUNT + 6]; /* With room for the plugin's. */
    size_t count;
} sl_sink_bindings;

/* Binds those options. `format_values` has a zeroed struct for each format's own. */
sl_sink_bindings sl_sink_bindings_make(sl_sink_config *sink, void *const *format_values);

/* Making a configuration, in loader.c. */

/* Errors name the file, line and setting. The caller frees the config, on failure too. */
SL_MUST_USE sl_status sl_config_make(sl_config *config, const sl_config_spec *spec, sl_error *err);
void sl_config_free(sl_config *config);

/* Makes a connector for that worker without adding it to the worker's list. If the spec has a
 * policy, it came through the API, and errors name the key as config/connect_properties.h spells
 * it. The caller frees the connector, on failure too. Thread: any. */
SL_MUST_USE sl_status sl_connector_config_make(sl_connector_config *connector, sl_config *base,
                                               const sl_connector_spec *spec, sl_error *err);
/* Whether a spec that came through the API could be made. The error's setting is the flat key. */
SL_MUST_USE sl_status sl_connector_config_check(sl_config *base, const sl_connector_spec *spec,
                                                sl_setting_error *err);

void sl_connector_config_free(sl_connector_config *connector);
/* A copy for another task of the connector. It borrows everything, and is not freed. */
sl_connector_config sl_connector_config_for(const sl_connector_config *connector, uint32_t task);
sl_log_scope sl_connector_log_scope(const sl_connector_config *connector);
/* How many tasks a connector gets. Either argument may be invalid. */
uint32_t sl_task_count(const sl_worker_config *worker, const sl_source_type *type, int64_t tasks);
/* NULL if there is none. */
const sl_source_type *sl_config_source_type(const sl_config *config, const char *name);

/* Where the schemas that were sent are kept; NULL if nowhere. Owns: the caller. */
char *sl_worker_schema_directory(const sl_worker_config *worker);

/* Whether `tables`, `exclude_tables`, `include_columns` and any replay let the table through, going
 * by its name alone. */
bool sl_sink_takes_table(const sl_sink_config *sink, const char *table);
/* How many of its sinks have commit order. */
size_t sl_connector_count_ordered_sinks(const sl_connector_config *connector);
/* With no context, epoch or note. */
sl_setup sl_sink_setup(const sl_connector_config *connector, const sl_sink_config *sink);
