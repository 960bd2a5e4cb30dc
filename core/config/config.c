#include "config/config.h"

#include <strings.h>

#include "base/text/suggest.h"
#include "base/text/utf8.h"
#include "config/admin_address.h"
#include "config/cluster_rules.h"
#include "config/kafka_defaults.h"
#include "encode/pattern.h"

/* Read ahead of the rest of its block, whose options it decides. */
static const sl_option type_option = {.name = "type",
                                      .type = SL_OPTION_STRING,
                                      .flags = SL_OPTION_REQUIRED,
                                      .help = "It says what kind of source or sink this is."};

static void *new_config(sl_connector_config *connector, size_t size) {
    return *SL_PUSH(&connector->memory) = sl_alloc(size);
}

static sl_status check_name(const char *name, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, sl_text(name));
    if (*name == '\0' || printable.size != strlen(name) || printable.size > SL_MAX_NAME_BYTES)
        return sl_fail(err, SL_FATAL,
                       "name: write 1 to %d bytes of text, with no control characters",
                       SL_MAX_NAME_BYTES);
    return SL_OK;
}

static sl_status make_worker(sl_config *config, const sl_settings *settings, sl_error *err) {
    sl_binding binding = {sl_worker_options, &config->worker};
    SL_AUTO(sl_settings_free) sl_settings own = sl_worker_kafka_set_aside(settings);
    SL_TRY(sl_options_bind(&binding, 1, &own, &config->memory, err));
    config->plugins.search_path = config->worker.plugin_path;
    SL_TRY(check_name(config->worker.name, err));
    SL_TRY(sl_cluster_check_worker(&config->worker, err));
    SL_TRY(sl_worker_kafka_make(config, settings, err));
    return sl_api_config_validate(&config->worker, err);
}

const sl_source_type *sl_config_source_type(const sl_config *config, const char *name) {
    const sl_source_type *const *type = config->source_types;
    while (*type != NULL && strcasecmp((*type)->name, name) != 0)
        type++;
    return *type;
}

static sl_status find_source_type(const sl_config *config, const char *name,
                                  const sl_source_type **found, sl_error *err) {
    if ((*found = sl_config_source_type(config, name)) != NULL)
        return SL_OK;
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (const sl_source_type *const *type = config->source_types; *type != NULL; type++)
        sl_suggestion_offer(&suggestion, (*type)->name);
    return sl_fail(err, SL_FATAL, "type: there is no such source; %s",
                   sl_suggestion_hint(&suggestion));
}

static sl_status make_source(sl_config *config, sl_connector_config *connector,
                             const sl_settings *settings, sl_error *err) {
    const char *name;
    const sl_source_type *type = NULL;
    SL_TRY(sl_option_bind(&type_option, &name, settings, &connector->memory, err));
    SL_TRY(find_source_type(config, name, &type, err));

    connector->source_type = type;
    connector->source_config = new_config(connector, type->config_size);
    sl_binding bindings[] = {{{&type_option, 1}, &name}, {type->options, connector->source_config}};
    SL_TRY(sl_options_bind(bindings, SL_COUNT(bindings), settings, &connector->memory, err));
    SL_TRY(
        sl_cluster_check_secrets(connector->worker, bindings, SL_COUNT(bindings), settings, err));
    connector->task_count = sl_task_count(connector->worker, type, connector->tasks);
    SL_TRY(type->validate(connector->source_config, err));
    connector->source_identity = type->identity(connector->source_config);
    return SL_OK;
}

static sl_status check_table_patterns(const char *setting, sl_strings patterns, sl_error *err) {
    for (size_t i = 0; i < patterns.count; i++)
        if (sl_table_pattern_check(patterns.items[i], err) != SL_OK)
            return sl_wrap(err, "%s: item %zu", setting, i + 1);
    return SL_OK;
}

static sl_status check_sink(const sl_connector_config *connector, const sl_sink_config *sink,
                            sl_error *err) {
    SL_TRY(check_name(sink->name, err));
    /* A sink's settings can be spelled sinks.<name>.<setting>. */
    if (strchr(sink->name, '.') != NULL)
        return sl_fail(err, SL_FATAL, "name: a sink's name cannot have a dot");
    for (const sl_sink_config *earlier = connector->sinks.items; earlier < sink; earlier++)
        if (strcmp(earlier->name, sink->name) == 0)
            return sl_fail(err, SL_FATAL, "name: another sink of this connector has it too");
    if (sink->tables.count == 0 && sink->tables.items != NULL)
        return sl_fail(err, SL_FATAL,
                       "tables: the list is empty; leave it out to take every table");
    SL_TRY(check_table_patterns("tables", sink->tables, err));
    SL_TRY(check_table_patterns("exclude_tables", sink->exclude_tables, err));
    SL_TRY(check_table_patterns("unrelated_tables", sink->unrelated_tables, err));
    if (sink->operations == 0)
        return sl_fail(err, SL_FATAL, "operations: the list is empty; leave it out to take all");
    return sl_format_config_validate(&sink->format_config, err);
}

static sl_status ask_plugin(const sl_connector_config *connector, const sl_policy *policy,
                            sl_sink_config *sink, sl_error *err) {
    const sl_sink_plugin *plugin = &sink->plugin->table;
    sl_setup setup = sl_sink_setup(connector, sink);
    setup.policy = policy;
    sl_fail(err, SL_FATAL, "the plugin refuses these settings");
    if (plugin->validate != NULL && plugin->validate(&setup, err) != SL_OK)
        return SL_FATAL;
    sink->delivery =
        plugin->delivery != NULL ? plugin->delivery(sink->plugin_config) : SL_AT_LEAST_ONCE;
    if (sink->delivery < SL_AT_LEAST_ONCE || sink->delivery > SL_TRANSACTIONAL ||
        (sink->delivery == SL_STAGED && plugin->publish == NULL))
        return sl_fail(err, SL_FATAL,
                       "type: the plugin's delivery is unknown, or is staged without "
                       "publish");
    return SL_OK;
}

static sl_status take_traits(const sl_connector_config *connector, sl_sink_config *sink,
                             sl_error *err) {
    const sl_sink_plugin *plugin = &sink->plugin->table;
    sl_setup setup = sl_sink_setup(connector, sink);
    sink->traits = plugin->traits != NULL ? plugin->traits(&setup) : 0;
    if (!(sink->operations & 1u << SL_DELETE)) {
        sink->traits &= ~(sl_sink_traits)SL_SINK_MIRRORS_TABLES;
        return SL_OK;
    }
    int32_t deletes = sink->format_config.unwrap.deletes;
    if (deletes == SL_DELETES_TOMBSTONE)
        sink->traits |= SL_SINK_MIRRORS_TABLES;
    if (deletes != SL_DELETES_REWRITE && !(sink->traits & SL_SINK_SENDS_KEYS))
        return sl_fail(err, SL_FATAL,
                       "unwrap_deletes: with \"%s\", only a delete's key names its row, and a %s "
                       "sink sends no keys, so every delete would be lost. Choose \"rewrite\", "
                       "which sends the old row with __deleted, or leave DELETE out of operations",
                       sl_unwrap_deletes_names[deletes], sink->type);
    return SL_OK;
}

static void take_plugin_interval(sl_sink_config *sink) {
    enum { MAX_INTERVAL_MS = 3600 * 1000 };
    const sl_sink_plugin *plugin = &sink->plugin->table;
    int64_t wanted_ms =
        plugin->commit_interval_ms != NULL ? plugin->commit_interval_ms(sink->plugin_config) : 0;
    if (wanted_ms > 0)
        sink->commit_interval_ms = SL_MIN(wanted_ms, MAX_INTERVAL_MS);
}

static sl_status make_sink(sl_config *config, sl_connector_config *connector,
                           const sl_settings *settings, sl_error *err) {
    sl_sink_config *sink = SL_PUSH(&connector->sinks);
    *sink = (sl_sink_config){0};
    SL_TRY(sl_option_bind(&type_option, &sink->type, settings, &connector->memory, err));
    if (sl_plugins_get(&config->plugins, sink->type, &sink->plugin, err) != SL_OK)
        return sl_wrap(err, "type");

    sink->plugin_config = new_config(connector, sink->plugin->table.config_size);
    sl_binding bindings[] = {{sl_sink_options, sink}, {sink->plugin->options, sink->plugin_config}};
    bool borrows_brokers = sl_worker_kafka_applies(config, sink->type, settings);
    SL_AUTO(sl_settings_free) sl_settings complete = sl_settings_copy(settings);
    if (borrows_brokers)
        sl_settings_set(&complete, "bootstrap_servers", config->worker.kafka.bootstrap_servers);
    SL_TRY(sl_options_bind(bindings, SL_COUNT(bindings), &complete, &connector->memory, err));
    sink->type = sink->plugin->table.name; /* Checkpoints keep it, so it has one spelling. */
    SL_TRY(check_sink(connector, sink, err));
    SL_TRY(
        sl_cluster_check_secrets(connector->worker, bindings, SL_COUNT(bindings), settings, err));
    SL_TRY(sl_cluster_check_sink(connector->worker, sink, settings, err));
    if (!borrows_brokers || connector->policy != NULL)
        SL_TRY(ask_plugin(connector, connector->policy, sink, err));
    if (borrows_brokers) {
        /* The policy is for what the sink says itself, not for what the worker's file adds. */
        SL_TRY(sl_worker_kafka_lend(config, settings, sink, &connector->memory, err));
        SL_TRY(ask_plugin(connector, NULL, sink, err));
    }
    if (sl_settings_find(settings, "commit_interval") == NULL)
        take_plugin_interval(sink);
    return take_traits(connector, sink, err);
}

static sl_status make_own(sl_connector_config *connector, const sl_connector_spec *spec,
                          sl_error *err) {
    sl_binding binding = {sl_connector_options, connector};
    SL_TRY(sl_options_bind(&binding, 1, &spec->own, &connector->memory, err));
    SL_TRY(check_name(connector->name, err));
    SL_TRY(sl_cluster_check_own(connector->worker, &spec->own, err));
    bool is_flat = spec->own.policy != NULL;
    if (spec->source.all.count == 0 && !is_flat)
        return sl_fail(err, SL_FATAL, "source: missing; add source = { type = ...; ... };");
    if (spec->sinks.count == 0 || spec->sinks.count > SL_MAX_SINKS)
        return sl_fail(err, SL_FATAL, "sinks: write 1 to %d of them, as %s", SL_MAX_SINKS,
                       is_flat ? "sinks.<sink>.type and so on" : "sinks = ({ ... }, { ... });");
    return SL_OK;
}

/* Such as `sink "lake"`, by the name as it was written. Owns: the caller. */
static char *title_of(const char *kind, const sl_settings *settings) {
    const sl_setting *name = sl_settings_find(settings, "name");
    return name != NULL && !name->is_list ? sl_format("%s \"%s\"", kind, name->values.items[0])
                                          : sl_strdup(kind);
}

/* Puts the block's prefix before the setting that a message starts with, or else the block itself.
 */
static void spell_flat(const char *prefix, sl_error *err) {
    static const char *const renamed[][3] = {{"", "tasks:", "tasks.max"},
                                             {"source.", "type:", "connector.class"}};
    const char *name = err->message,
               *rest = name +
                       strspn(name,
                              "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    SL_AUTO_FREE char *message =
        *rest == ':' ? sl_format("%s%s", prefix, name)
                     : sl_format("%.*s: %s", (int)SL_MAX(strlen(prefix), 1) - 1, prefix, name);
    sl_fail(err, SL_FATAL, "%s", message);
    for (size_t i = 0; i < SL_COUNT(renamed); i++) {
        SL_AUTO_FREE char *ours = sl_format("%s%s", renamed[i][0], renamed[i][1]);
        if (sl_bytes_start_with(sl_text(message), sl_text(ours)))
            sl_fail(err, SL_FATAL, "%s:%s", renamed[i][2], message + strlen(ours));
    }
}

static sl_status locate(const sl_settings *settings, const char *context, const char *flat_prefix,
                        sl_error *err) {
    if (settings->policy != NULL)
        spell_flat(flat_prefix, err);
    /* Without a file there are no blocks to point at. */
    return sl_settings_locate(settings, settings->file != NULL ? context : NULL, err);
}

sl_status sl_connector_config_make(sl_connector_config *connector, sl_config *base,
                                   const sl_connector_spec *spec, sl_error *err) {
    *connector = (sl_connector_config){.worker = &base->worker, .policy = spec->own.policy};
    if (spec->defect != NULL)
        return sl_fail(err, SL_FATAL, "%s", spec->defect);
    SL_AUTO_FREE char *title = title_of("connector", &spec->own);
    if (make_own(connector, spec, err) != SL_OK)
        return locate(&spec->own, title, "", err);
    SL_AUTO_FREE char *source_context = sl_format("%s: source", title);
    if (make_source(base, connector, &spec->source, err) != SL_OK)
        return locate(&spec->source, source_context, "source.", err);
    SL_FOR_EACH (settings, &spec->sinks) {
        SL_AUTO_FREE char *sink_title = title_of("sink", settings);
        SL_AUTO_FREE char *sink_context = sl_format("%s: %s", title, sink_title);
        SL_AUTO_FREE char *prefix =
            settings->policy != NULL
                ? sl_format("sinks.%s.", settings->all.items[0].values.items[0])
                : NULL;
        if (make_sink(base, connector, settings, err) != SL_OK)
            return locate(settings, sink_context, prefix != NULL ? prefix : "", err);
    }
    return SL_OK;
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

static sl_status check_among_others(const sl_config *config, const sl_connector_config *last,
                                    sl_error *err) {
    for (const sl_connector_config *earlier = config->connectors.items; earlier < last; earlier++) {
        if (strcmp(earlier->name, last->name) == 0)
            return sl_fail(err, SL_FATAL, "name: another connector has it too");
        SL_TRY(sl_kafka_check_topics_differ(last, earlier, err));
    }
    if (config->connectors.count > SL_MAX_CONNECTORS)
        return sl_fail(err, SL_FATAL, "a worker takes %d connectors at most", SL_MAX_CONNECTORS);
    return SL_OK;
}

sl_status sl_config_make(sl_config *config, const sl_config_spec *spec, sl_error *err) {
    if (make_worker(config, &spec->worker, err) != SL_OK)
        return locate(&spec->worker, "worker", "", err);
    SL_FOR_EACH (written, &spec->connectors) {
        sl_connector_config *connector = SL_PUSH(&config->connectors);
        SL_TRY(sl_connector_config_make(connector, config, written, err));
        SL_AUTO_FREE char *title = title_of("connector", &written->own);
        if (check_among_others(config, connector, err) != SL_OK)
            return locate(&written->own, title, "", err);
    }
    return SL_OK;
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
                      .flags = (connector->keeps_newer ? SL_SETUP_KEEP_NEWER : 0) |
                               sl_format_traits(sink->format_config.format),
                      .format = sl_format_names[sink->format_config.format]};
}
