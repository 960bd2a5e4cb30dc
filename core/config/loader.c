/* Turns the settings that a user wrote into a checked configuration. */
#include "base/options/bucket_url.h"
#include "base/options/policy.h"
#include "base/text/suggest.h"
#include "base/text/utf8.h"
#include "config/admin_address.h"
#include "config/cluster_rules.h"
#include "config/connect_properties.h"
#include "config/kafka_defaults.h"
#include "config/route_reach.h"
#include "encode/encoder.h"
#include "encode/pattern.h"

/* Read ahead of the rest of its block, whose options it decides. */
static const sl_option type_option = {.name = "type",
                                      .type = SL_OPTION_STRING,
                                      .flags = SL_OPTION_REQUIRED,
                                      .help = "It says what kind of source or sink this is."};

static void *new_config(sl_connector_config *connector, size_t size) {
    return *SL_PUSH(&connector->memory) = sl_alloc(size);
}

static sl_status check_name(const char *name, sl_setting_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, sl_text(name));
    if (*name == '\0' || printable.size != strlen(name) || printable.size > SL_MAX_NAME_BYTES)
        return sl_fail_setting(err, "name",
                               "write 1 to %d bytes of text, with no control characters",
                               SL_MAX_NAME_BYTES);
    return SL_OK;
}

static sl_status make_worker(sl_config *config, const sl_settings *settings,
                             sl_setting_error *err) {
    sl_binding binding = {sl_worker_options, &config->worker};
    SL_AUTO(sl_settings_free) sl_settings own = sl_worker_kafka_set_aside(settings);
    SL_TRY(sl_settings_bind(&binding, 1, &own, &config->memory, err));
    config->plugins.search_path = config->worker.plugin_path;
    SL_TRY(check_name(config->worker.name, err));
    SL_TRY(sl_cluster_check_worker(&config->worker, err));
    SL_TRY(sl_worker_kafka_make(config, settings, err));
    return sl_api_config_validate(&config->worker, err);
}

static sl_status fail_unknown_source(const sl_config *config, const char *name,
                                     sl_setting_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (const sl_source_type *const *type = config->source_types; *type != NULL; type++)
        sl_suggestion_offer(&suggestion, (*type)->name);
    return sl_fail_setting(err, "type", "there is no such source; %s",
                           sl_suggestion_hint(&suggestion));
}

static sl_status make_source(sl_config *config, sl_connector_config *connector,
                             const sl_settings *settings, sl_setting_error *err) {
    const char *name;
    SL_TRY(sl_option_read(&type_option, &name, settings, &connector->memory, err));
    const sl_source_type *type = sl_config_source_type(config, name);
    if (type == NULL)
        return fail_unknown_source(config, name, err);

    connector->source_type = type;
    connector->source_config = new_config(connector, type->config_size);
    sl_binding bindings[] = {{{&type_option, 1}, &name}, {type->options, connector->source_config}};
    SL_TRY(sl_settings_bind(bindings, SL_COUNT(bindings), settings, &connector->memory, err));
    SL_TRY(
        sl_cluster_check_secrets(connector->worker, bindings, SL_COUNT(bindings), settings, err));
    connector->task_count = sl_task_count(connector->worker, type, connector->tasks);
    SL_TRY(type->validate(connector->source_config, err));
    connector->source_identity = type->identity(connector->source_config);
    return SL_OK;
}

static sl_status check_table_patterns(const char *setting, sl_strings patterns,
                                      sl_setting_error *err) {
    for (size_t i = 0; i < patterns.count; i++)
        if (sl_table_pattern_check(patterns.items[i], &err->reason) != SL_OK)
            return sl_fail_setting(err, setting, "item %zu: %s", i + 1, err->reason.message);
    return SL_OK;
}

static sl_status check_letter_bucket(const sl_sink_config *sink, sl_setting_error *err) {
    const char *endpoint = sink->dead_letter_endpoint;
    bool is_bucket = sink->dead_letter_path != NULL && sl_is_bucket_url(sink->dead_letter_path);
    if (!is_bucket && (endpoint != NULL || sink->dead_letter_ca_file != NULL))
        return sl_fail_setting(
            err, endpoint != NULL ? "dead_letter_endpoint" : "dead_letter_ca_file",
            "applies only to a dead_letter_path that starts with gs://; remove it");
    if (endpoint != NULL && !sl_is_host_and_port(endpoint))
        return sl_fail_setting(err, "dead_letter_endpoint",
                               "write it as host:port, with no scheme or path");
    return SL_OK;
}

static sl_status check_sink(const sl_connector_config *connector, const sl_sink_config *sink,
                            sl_setting_error *err) {
    SL_TRY(check_name(sink->name, err));
    /* A sink's settings can be spelled sinks.<name>.<setting>. */
    if (strchr(sink->name, '.') != NULL)
        return sl_fail_setting(err, "name", "a sink's name cannot have a dot");
    for (const sl_sink_config *earlier = connector->sinks.items; earlier < sink; earlier++)
        if (strcmp(earlier->name, sink->name) == 0)
            return sl_fail_setting(err, "name", "another sink of this connector has it too");
    if (sink->tables.count == 0 && sink->tables.items != NULL)
        return sl_fail_setting(err, "tables",
                               "the list is empty; leave it out to take every table");
    SL_TRY(check_table_patterns("tables", sink->tables, err));
    SL_TRY(check_table_patterns("exclude_tables", sink->exclude_tables, err));
    SL_TRY(check_table_patterns("unrelated_tables", sink->unrelated_tables, err));
    if (sink->operations == 0)
        return sl_fail_setting(err, "operations", "the list is empty; leave it out to take all");
    return SL_OK;
}

/* A plugin that asks for typed rows leaves the user no format or encoding to choose. */
static sl_status take_row_request(sl_sink_config *sink, const sl_settings *written,
                                  sl_setting_error *err) {
    const sl_sink_plugin *plugin = &sink->plugin->table;
    sl_row_request request =
        plugin->wants_rows != NULL ? plugin->wants_rows(sink->plugin_config) : SL_WANTS_ENCODED;
    if (request == SL_WANTS_ENCODED)
        return SL_OK;
    if (request != SL_WANTS_BOTH_ROWS && request != SL_WANTS_NEW_ROWS)
        return sl_fail_setting(err, "type",
                               "the plugin asks for rows that this spanline does not know");
    static const char *const unused[] = {"format", "encoding"};
    for (size_t i = 0; i < SL_COUNT(unused); i++)
        if (sl_settings_find(written, unused[i]) != NULL)
            return sl_fail_setting(err, unused[i],
                                   "a %s sink takes typed rows, and so has none; remove it",
                                   sink->type);
    sink->format_config.format = &sl_typed_format;
    sink->format_config.own = NULL;
    sink->format_config.omits_old_values = request == SL_WANTS_NEW_ROWS;
    return SL_OK;
}

/* Every format's options are bound, so that one of another format is refused for what it is, and
 * not as an unknown setting. */
static sl_status choose_format(sl_sink_config *sink, void *const *values,
                               const sl_settings *written, sl_setting_error *err) {
    sl_format_config *config = &sink->format_config;
    config->format = sl_formats[sink->format_index];
    config->own = values[sink->format_index];
    SL_TRY(take_row_request(sink, written, err));
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++)
        SL_TRY(sl_format_config_check_effect(config, sl_formats[i], values[i], err));
    SL_TRY(sl_format_config_validate(config, err));
    sink->writes_parquet = config->encoding == SL_CHOICE_PARQUET;
    if (sink->writes_parquet)
        config->encoding = SL_ENCODING_AVRO;
    return SL_OK;
}

/* Events are sent as they are. The encoding is then that of the changes that are refused. */
static sl_status fit_events(sl_sink_config *sink, const sl_settings *written,
                            sl_setting_error *err) {
    if (!sl_format_config_has_events(&sink->format_config))
        return SL_OK;
    if (!(sink->operations & 1u << SL_INSERT))
        return sl_fail_setting(err, "operations",
                               "only an INSERT is an event, so the sink would get none; add it");
    sink->format_config.encoding = SL_ENCODING_JSON;
    if (sl_settings_find(written, "encoding") != NULL)
        return sl_fail_setting(err, "encoding",
                               "the format \"%s\" sends its columns as they are; remove it",
                               sink->format_config.format->name);
    return SL_OK;
}

/* One aggregate's events are different rows, so only commit order keeps them in order. */
static sl_status choose_order(const sl_connector_config *connector, sl_sink_config *sink,
                              sl_setting_error *err) {
    bool has_transactions = connector->source_type->has_transactions;
    bool is_chosen = sink->order != SL_ORDER_UNCHOSEN;
    if (!is_chosen)
        sink->order = sl_format_config_has_events(&sink->format_config) && has_transactions
                          ? SL_ORDER_COMMIT
                          : SL_ORDER_ROW;
    if (sink->order == SL_ORDER_ROW)
        return SL_OK;
    if (!has_transactions)
        return sl_fail_setting(err, "order",
                               "a %s source reads rows, which have no transactions; remove it, or "
                               "read a change stream",
                               connector->source_type->name);
    if (connector->tasks > 1)
        return sl_fail_setting(err, is_chosen ? "order" : "format",
                               "%s one task to read every partition, since a transaction can span "
                               "them all. Set tasks = 1, or order = \"row\"",
                               is_chosen ? "\"commit\" needs"
                                         : "its order is \"commit\" by default, which needs");
    sink->format_config.shows_transactions = sink->format_config.format->set_transaction != NULL;
    return SL_OK;
}

static sl_status ask_plugin(const sl_connector_config *connector, const sl_policy *policy,
                            sl_sink_config *sink, sl_setting_error *err) {
    const sl_sink_plugin *plugin = &sink->plugin->table;
    sl_setup setup = sl_sink_setup(connector, sink);
    setup.policy = policy;
    SL_TRY(sl_plugin_validate(sink->plugin, &setup, err));
    sink->delivery =
        plugin->delivery != NULL ? plugin->delivery(sink->plugin_config) : SL_AT_LEAST_ONCE;
    if (sink->delivery < SL_AT_LEAST_ONCE || sink->delivery > SL_TRANSACTIONAL ||
        (sink->delivery == SL_STAGED && plugin->publish == NULL))
        return sl_fail_setting(err, "type",
                               "the plugin's delivery is unknown, or is staged without "
                               "publish");
    return SL_OK;
}

static sl_status check_stamps(const sl_connector_config *connector, const sl_sink_config *sink,
                              sl_setting_error *err) {
    if (sl_format_stamp_interval_ms(&sink->format_config) == 0)
        return SL_OK;
    if (!connector->source_type->has_transactions)
        return sl_fail_setting(err, "low_watermarks",
                               "a %s source has no watermark; remove it, or read a change stream",
                               connector->source_type->name);
    if (!(sink->traits & SL_SINK_TAKES_STAMPS))
        return sl_fail_setting(err, "low_watermarks",
                               "a %s sink takes no stamps; remove it, or use a kafka sink",
                               sink->type);
    return SL_OK;
}

static sl_status take_traits(const sl_connector_config *connector, sl_sink_config *sink,
                             sl_setting_error *err) {
    const sl_sink_plugin *plugin = &sink->plugin->table;
    sl_setup setup = sl_sink_setup(connector, sink);
    sink->traits = plugin->traits != NULL ? plugin->traits(&setup) : 0;
    if (sl_format_config_has_events(&sink->format_config) &&
        !(sink->traits & SL_SINK_ROUTES_EVENTS))
        return sl_fail_setting(err, "format",
                               "\"%s\" needs a sink with topics, such as kafka or pubsub, and a %s "
                               "sink has none; choose another format",
                               sink->format_config.format->name, sink->type);
    if (sink->writes_parquet && !(sink->traits & SL_SINK_WRITES_PARQUET))
        return sl_fail_setting(err, "encoding",
                               "a %s sink does not write \"parquet\"; use \"avro\" or \"json\", or "
                               "a file sink",
                               sink->type);
    SL_TRY(check_stamps(connector, sink, err));
    if (!(sink->operations & 1u << SL_DELETE)) {
        sink->traits &= ~(sl_sink_traits)SL_SINK_MIRRORS_TABLES;
        return SL_OK;
    }
    const sl_format_config *config = &sink->format_config;
    return config->format->fit_sink != NULL
               ? config->format->fit_sink(config, sink->type, &sink->traits, err)
               : SL_OK;
}

static void take_plugin_interval(sl_sink_config *sink) {
    enum { MAX_INTERVAL_MS = 3600 * 1000 };
    const sl_sink_plugin *plugin = &sink->plugin->table;
    int64_t wanted_ms =
        plugin->commit_interval_ms != NULL ? plugin->commit_interval_ms(sink->plugin_config) : 0;
    if (wanted_ms > 0)
        sink->commit_interval_ms = SL_MIN(wanted_ms, MAX_INTERVAL_MS);
}

/* Fills the sink, and a new config for its plugin, from `settings`. A cluster's rules apply to what
 * the user has `written`, since that is what the cluster stores. */
static sl_status bind_sink(sl_connector_config *connector, sl_sink_config *sink,
                           const sl_settings *settings, const sl_settings *written,
                           sl_setting_error *err) {
    const sl_plugin *plugin = sink->plugin;
    *sink = (sl_sink_config){.plugin = plugin,
                             .plugin_config = new_config(connector, plugin->table.config_size)};
    void *format_values[SL_FORMAT_COUNT];
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++)
        format_values[i] = new_config(connector, sl_formats[i]->config_size);
    sl_sink_bindings all = sl_sink_bindings_make(sink, format_values);
    all.items[all.count++] = (sl_binding){plugin->options, sink->plugin_config};
    SL_TRY(sl_settings_bind(all.items, all.count, settings, &connector->memory, err));
    sink->type = plugin->table.name; /* Checkpoints keep it, so it has one spelling. */
    SL_TRY(check_sink(connector, sink, err));
    SL_TRY(check_letter_bucket(sink, err));
    SL_TRY(choose_format(sink, format_values, written, err));
    SL_TRY(fit_events(sink, written, err));
    SL_TRY(choose_order(connector, sink, err));
    SL_TRY(sl_cluster_check_secrets(connector->worker, all.items, all.count, written, err));
    SL_TRY(sl_cluster_check_sink(connector->worker, sink, written, err));
    return sl_kafka_read_destination(sink, settings, &connector->memory, err);
}

static sl_status make_sink(sl_config *config, sl_connector_config *connector,
                           const sl_settings *written, sl_setting_error *err) {
    sl_sink_config *sink = SL_PUSH(&connector->sinks);
    *sink = (sl_sink_config){0};
    SL_TRY(sl_option_read(&type_option, &sink->type, written, &connector->memory, err));
    if (sl_plugins_get(&config->plugins, sink->type, &sink->plugin, &err->reason) != SL_OK)
        return sl_blame_setting(err, "type");

    bool inherits = sl_worker_kafka_applies(config, sink->plugin->table.name, written);
    SL_AUTO(sl_settings_free) sl_settings settings = sl_settings_copy(written);
    if (inherits)
        SL_TRY(sl_worker_kafka_add_brokers(config, sink->plugin, &settings, err));
    SL_TRY(bind_sink(connector, sink, &settings, written, err));
    /* The policy is for what the sink says itself, so the plugin applies it before the merge. */
    if (!inherits || connector->policy != NULL)
        SL_TRY(ask_plugin(connector, connector->policy, sink, err));
    if (inherits) {
        SL_TRY(sl_worker_kafka_merge(config, sink, &settings, err));
        SL_TRY(bind_sink(connector, sink, &settings, written, err));
        SL_TRY(ask_plugin(connector, NULL, sink, err));
    }
    if (sl_settings_find(written, "commit_interval") == NULL)
        take_plugin_interval(sink);
    return take_traits(connector, sink, err);
}

static sl_status make_own(sl_connector_config *connector, const sl_connector_spec *spec,
                          sl_setting_error *err) {
    sl_binding binding = {sl_connector_options, connector};
    SL_TRY(sl_settings_bind(&binding, 1, &spec->own, &connector->memory, err));
    SL_TRY(check_name(connector->name, err));
    SL_TRY(sl_cluster_check_own(connector->worker, &spec->own, err));
    bool is_flat = spec->own.policy != NULL;
    if (spec->source.all.count == 0 && !is_flat)
        return sl_fail_setting(err, "source", "missing; add source = { type = ...; ... };");
    if (spec->sinks.count == 0 || spec->sinks.count > SL_MAX_SINKS)
        return sl_fail_setting(err, "sinks", "write 1 to %d of them, as %s", SL_MAX_SINKS,
                               is_flat ? "sinks.<sink>.type and so on"
                                       : "sinks = ({ ... }, { ... });");
    return SL_OK;
}

/* Such as `sink "lake"`, by the name as it was written. Owns: the caller. */
static char *title_of(const char *kind, const sl_settings *settings) {
    const sl_setting *name = sl_settings_find(settings, "name");
    return name != NULL && !name->is_list ? sl_format("%s \"%s\"", kind, name->values.items[0])
                                          : sl_strdup(kind);
}

/* On failure, *block is the one that the error is about. */
static sl_status make_connector(sl_connector_config *connector, sl_config *base,
                                const sl_connector_spec *spec, const sl_settings **block,
                                sl_setting_error *err) {
    *block = &spec->own;
    SL_TRY(make_own(connector, spec, err));
    *block = &spec->source;
    SL_TRY(make_source(base, connector, &spec->source, err));
    SL_FOR_EACH (sink, &spec->sinks) {
        *block = sink;
        SL_TRY(make_sink(base, connector, sink, err));
    }
    *block = &spec->own;
    return sl_route_reach_check(connector, connector, err);
}

static sl_status blame_flat_key(const sl_connector_spec *spec, const sl_settings *block,
                                sl_setting_error *err) {
    SL_AUTO_FREE char *key = sl_flat_key(spec, block, err->setting);
    return sl_blame_setting(err, key);
}

/* Writes the error with its place: the flat key, or the file, line, connector and block. */
static sl_status report(const sl_connector_spec *spec, const sl_settings *block,
                        sl_setting_error *problem, sl_error *err) {
    if (block->policy != NULL)
        blame_flat_key(spec, block, problem);
    sl_setting_error_format(problem, err);
    if (block->file != NULL && block != &spec->own) {
        SL_AUTO_FREE char *title =
            block == &spec->source ? sl_strdup("source") : title_of("sink", block);
        sl_wrap(err, "%s", title);
    }
    SL_AUTO_FREE char *connector = block->file != NULL ? title_of("connector", &spec->own) : NULL;
    return sl_settings_locate(block, problem->setting, connector, err);
}

sl_status sl_connector_config_make(sl_connector_config *connector, sl_config *base,
                                   const sl_connector_spec *spec, sl_error *err) {
    *connector = (sl_connector_config){.worker = &base->worker, .policy = spec->own.policy};
    if (spec->defect != NULL)
        return sl_fail(err, SL_FATAL, "%s", spec->defect);
    const sl_settings *block;
    sl_setting_error problem;
    sl_status status = make_connector(connector, base, spec, &block, &problem);
    return status == SL_OK ? SL_OK : report(spec, block, &problem, err);
}

sl_status sl_connector_config_check(sl_config *base, const sl_connector_spec *spec,
                                    sl_setting_error *err) {
    SL_AUTO(sl_connector_config_free)
    sl_connector_config connector = {.worker = &base->worker, .policy = spec->own.policy};
    const sl_settings *block;
    sl_status status = make_connector(&connector, base, spec, &block, err);
    return status == SL_OK ? SL_OK : blame_flat_key(spec, block, err);
}

static sl_status check_among_others(const sl_config *config, const sl_connector_config *last,
                                    sl_setting_error *err) {
    for (const sl_connector_config *earlier = config->connectors.items; earlier < last; earlier++) {
        if (strcmp(earlier->name, last->name) == 0)
            return sl_fail_setting(err, "name", "another connector has it too");
        SL_TRY(sl_kafka_compare_topics(last, earlier, err));
        SL_TRY(sl_route_reach_check(last, earlier, err));
    }
    if (config->connectors.count > SL_MAX_CONNECTORS)
        return sl_fail_setting(err, "", "a worker takes %d connectors at most", SL_MAX_CONNECTORS);
    return SL_OK;
}

sl_status sl_config_make(sl_config *config, const sl_config_spec *spec, sl_error *err) {
    sl_setting_error problem;
    if (make_worker(config, &spec->worker, &problem) != SL_OK) {
        sl_setting_error_format(&problem, err);
        return sl_settings_locate(&spec->worker, problem.setting,
                                  spec->worker.file != NULL ? "worker" : NULL, err);
    }
    SL_FOR_EACH (written, &spec->connectors) {
        sl_connector_config *connector = SL_PUSH(&config->connectors);
        SL_TRY(sl_connector_config_make(connector, config, written, err));
        if (check_among_others(config, connector, &problem) != SL_OK)
            return report(written, &written->own, &problem, err);
    }
    return SL_OK;
}
