#include "config/config.h"

#include <strings.h>

#include "encode/format.h"
#include "encode/pattern.h"

const sl_source_type *sl_config_source_type(const sl_config *config, const char *name) {
    const sl_source_type *const *type = config->source_types;
    while (*type != NULL && strcasecmp((*type)->name, name) != 0)
        type++;
    return *type;
}

sl_connector_config sl_connector_config_for(const sl_connector_config *connector, uint32_t task) {
    sl_connector_config other = *connector;
    other.task = task;
    return other;
}

sl_log_scope sl_connector_log_scope(const sl_connector_config *connector) {
    return (sl_log_scope){.connector = connector->name,
                          .has_task = connector->task_count > 1,
                          .task = connector->task};
}

uint32_t sl_task_count(const sl_worker_config *worker, const sl_source_type *type, int64_t tasks) {
    bool is_shared = sl_is_clustered(worker) && type != NULL && type->is_divisible;
    return is_shared && tasks >= 1 && tasks <= SL_MAX_TASKS ? (uint32_t)tasks : 1;
}

void sl_connector_config_free(sl_connector_config *connector) {
    free(connector->source_identity);
    free(connector->sinks.items);
    sl_option_memory_free(&connector->memory);
}

void sl_config_free(sl_config *config) {
    SL_FOR_EACH (connector, &config->connectors)
        sl_connector_config_free(connector);
    free(config->connectors.items);
    sl_settings_free(&config->kafka_settings);
    sl_option_memory_free(&config->memory);
    sl_plugins_free(&config->plugins);
    *config = (sl_config){0};
}

char *sl_worker_schema_directory(const sl_worker_config *worker) {
    if (worker->schema_path != NULL)
        return sl_strdup(worker->schema_path);
    return worker->state_dir != NULL ? sl_format("%s/schemas", worker->state_dir) : NULL;
}

static bool is_chosen(sl_strings choice, const char *table) {
    return choice.count == 0 || sl_table_find_match(choice, table) != NULL;
}

bool sl_sink_takes_table(const sl_sink_config *sink, const char *table) {
    sl_strings columns = sink->format_config.include_columns;
    return is_chosen(sink->tables, table) && is_chosen(sink->replayed_tables, table) &&
           sl_table_find_match(sink->exclude_tables, table) == NULL &&
           (columns.count == 0 || sl_column_matches_any(columns, table, NULL));
}

size_t sl_connector_count_ordered_sinks(const sl_connector_config *connector) {
    size_t count = 0;
    SL_FOR_EACH (sink, &connector->sinks)
        count += sink->order == SL_ORDER_COMMIT;
    return count;
}

static uint64_t setup_flags(const sl_connector_config *connector, const sl_sink_config *sink) {
    const sl_source_type *source = connector->source_type;
    return (connector->keeps_newer ? SL_SETUP_KEEP_NEWER : 0) |
           (sink->order == SL_ORDER_COMMIT ? SL_SETUP_COMMIT_ORDER : 0) |
           (sink->writes_parquet ? SL_SETUP_PARQUET : 0) |
           (source != NULL && !source->has_transactions ? SL_SETUP_NO_WATERMARK : 0) |
           (sink->format_config.rows > SL_ROWS_LOOKUP ? SL_SETUP_PARTIAL_ROWS : 0) |
           sink->format_config.format->setup_flags;
}

sl_setup sl_sink_setup(const sl_connector_config *connector, const sl_sink_config *sink) {
    bool is_clustered = sl_is_clustered(connector->worker);
    return (sl_setup){.size = sizeof(sl_setup),
                      .config = sink->plugin_config,
                      .encoding = sink->format_config.encoding,
                      .worker =
                          is_clustered ? connector->worker->cluster.group : connector->worker->name,
                      .is_clustered = is_clustered,
                      .task = connector->task,
                      .task_count = connector->task_count,
                      .connector = connector->name,
                      .sink = sink->name,
                      .policy = connector->policy,
                      .replay = connector->replay,
                      .source = connector->source_identity,
                      .flags = setup_flags(connector, sink),
                      .format = sink->format_config.format->name};
}
