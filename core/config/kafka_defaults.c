#include "config/kafka_defaults.h"

#include <ctype.h>

#include "encode/format.h"

#define BLOCK "kafka."

/* Its name within the block, or NULL if it is none of the plugin's. */
static const char *plugin_setting(const char *name) {
    bool is_inside = sl_bytes_start_with(sl_text(name), SL_LITERAL(BLOCK));
    return is_inside && strcmp(name, BLOCK "converter") != 0 ? name + strlen(BLOCK) : NULL;
}

sl_settings sl_worker_kafka_set_aside(const sl_settings *worker) {
    sl_settings rest = {.file = worker->file, .line = worker->line, .policy = worker->policy};
    SL_FOR_EACH (setting, &worker->all)
        if (plugin_setting(setting->name) == NULL ||
            strcmp(setting->name, BLOCK "bootstrap_servers") == 0)
            sl_settings_add_copy(&rest, setting->name, setting);
    return rest;
}

/* Has the plugin check the block, as the settings of a sink that sets nothing else. */
static sl_status try_with_plugin(sl_config *config, sl_setting_error *err) {
    sl_sink_config sink = {.name = SL_KAFKA_SINK_TYPE,
                           .format_config.format = sl_formats[SL_FORMAT_MUTATION]};
    if (sl_plugins_get(&config->plugins, SL_KAFKA_SINK_TYPE, &sink.plugin, &err->reason) != SL_OK)
        return sl_blame_setting(err, "bootstrap_servers");
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    sink.plugin_config = *SL_PUSH(&memory) = sl_alloc(sink.plugin->table.config_size);
    SL_TRY(sl_settings_bind(&(sl_binding){sink.plugin->options, sink.plugin_config}, 1,
                            &config->kafka_settings, &memory, err));
    sl_connector_config connector = {.name = "connector", .worker = &config->worker};
    sl_setup setup = sl_sink_setup(&connector, &sink);
    return sl_plugin_validate(sink.plugin, &setup, err);
}

sl_status sl_worker_kafka_make(sl_config *config, const sl_settings *worker,
                               sl_setting_error *err) {
    SL_FOR_EACH (setting, &worker->all)
        if (plugin_setting(setting->name) != NULL)
            sl_settings_add_copy(&config->kafka_settings, plugin_setting(setting->name), setting)
                ->is_inherited = true;
    int32_t converter = config->worker.kafka.converter;
    if (config->kafka_settings.all.count == 0 && converter == SL_CONVERTER_UNCHOSEN)
        return SL_OK;
    if (try_with_plugin(config, err) != SL_OK) {
        SL_AUTO_FREE char *setting = sl_format(BLOCK "%s", err->setting);
        return sl_blame_setting(err, *err->setting != '\0' ? setting : "kafka");
    }
    if (converter == SL_CONVERTER_AVRO &&
        sl_settings_find(&config->kafka_settings, "schema_registry") == NULL)
        return sl_fail_setting(err, BLOCK "converter",
                               "Avro needs the converter's registry; add schema_registry");
    return SL_OK;
}

bool sl_worker_kafka_applies(const sl_config *config, const char *type, const sl_settings *sink) {
    return config->worker.kafka.bootstrap_servers != NULL &&
           strcmp(type, SL_KAFKA_SINK_TYPE) == 0 &&
           sl_settings_find(sink, "bootstrap_servers") == NULL;
}

static bool is_about_the_registry(const char *name) {
    return sl_bytes_start_with(sl_text(name), SL_LITERAL("schema_registry")) ||
           strcmp(name, "auto_register_schemas") == 0 || strcmp(name, "subject_strategy") == 0;
}

/* A sink inherits all of the Schema Registry's settings or none, so that the worker's password goes
 * to no registry but the worker's. */
static bool takes_the_registry(const sl_settings *own, const sl_sink_config *sink) {
    SL_FOR_EACH (setting, &own->all)
        if (sl_bytes_start_with(sl_text(setting->name), SL_LITERAL("schema_registry")))
            return false;
    return sink->format_config.encoding == SL_ENCODING_AVRO;
}

static bool has_events(const sl_sink_config *sink) {
    return sink->format_config.format->setup_flags & SL_SETUP_EVENTS;
}

/* The worker's block is checked as that of a sink of tables, and these do not suit events. */
static bool is_about_tables(const char *name) {
    return strcmp(name, "topic") == 0 || strcmp(name, "tombstones") == 0;
}

/* Reads a setting as the plugin's option of that name describes it, into the host's own variable.
 * That stays zero if the plugin has no such option. */
static sl_status read_setting(const sl_plugin *plugin, const char *name, sl_option_type type,
                              const sl_settings *settings, void *value, sl_option_memory *memory,
                              sl_setting_error *err) {
    const sl_option *option = sl_option_find(plugin->options, name);
    return option != NULL && option->type == type
               ? sl_option_read(option, value, settings, memory, err)
               : SL_OK;
}

/* Adds the client properties of `settings` with their references resolved, and each ${ escaped so
 * that binding them changes nothing more. */
static sl_status resolve_properties(const sl_plugin *plugin, const sl_settings *settings,
                                    sl_string_list *resolved, sl_setting_error *err) {
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    sl_strings items = {0};
    SL_TRY(read_setting(plugin, "properties", SL_OPTION_LIST, settings, &items, &memory, err));
    for (size_t i = 0; i < items.count; i++) {
        sl_buffer escaped = {0};
        for (const char *at = items.items[i]; *at != '\0'; at++) {
            if (at[0] == '$' && at[1] == '{')
                sl_buffer_add_char(&escaped, '$');
            sl_buffer_add_char(&escaped, *at);
        }
        *SL_PUSH(resolved) = sl_buffer_text(&escaped);
    }
    return SL_OK;
}

/* The sink's `properties` setting, which is added if it has none. */
static sl_setting *properties_of(sl_settings *sink) {
    SL_FOR_EACH (setting, &sink->all)
        if (strcmp(setting->name, "properties") == 0)
            return setting;
    return sl_settings_add(sink, "properties", sink->line);
}

/* Takes the items, and leaves *items empty. */
static void set_properties(sl_settings *sink, sl_string_list *items) {
    sl_setting *setting = properties_of(sink);
    sl_string_list_free(&setting->values);
    setting->values = *items;
    setting->is_list = true;
    *items = (sl_string_list){0};
}

static sl_status fail_sign_in(const char *setting, sl_bytes name, sl_setting_error *err) {
    return sl_fail_setting(err, setting,
                           "a connector made through the API cannot set %.*s for the "
                           "brokers of worker.kafka; give the sink bootstrap_servers",
                           SL_SPAN(name));
}

/* A setting about security could send the worker's secrets elsewhere, or in the clear. */
static sl_status check_keeps_sign_in(const sl_settings *settings, const sl_string_list *properties,
                                     sl_setting_error *err) {
    static const char *const names[] = {"google_auth", "credentials", "google_principal"};
    static const char *const words[] = {"sasl", "ssl", "security"};
    for (size_t i = 0; i < SL_COUNT(names); i++)
        if (sl_settings_find(settings, names[i]) != NULL)
            return fail_sign_in(names[i], sl_text(names[i]), err);
    SL_FOR_EACH (pair, properties) {
        sl_bytes name = {*pair, strcspn(*pair, "=")};
        for (size_t i = 0; i < SL_COUNT(words); i++)
            if (memmem(name.data, name.size, words[i], strlen(words[i])) != NULL)
                return fail_sign_in("properties", name, err);
    }
    return SL_OK;
}

sl_status sl_worker_kafka_add_brokers(const sl_config *config, const sl_plugin *plugin,
                                      sl_settings *settings, sl_setting_error *err) {
    sl_settings_add_copy(settings, "bootstrap_servers",
                         sl_settings_find(&config->kafka_settings, "bootstrap_servers"));
    SL_AUTO(sl_string_list_free) sl_string_list own = {0};
    SL_TRY(resolve_properties(plugin, settings, &own, err));
    if (settings->policy != NULL)
        SL_TRY(check_keeps_sign_in(settings, &own, err));
    set_properties(settings, &own);
    return SL_OK;
}

sl_status sl_worker_kafka_merge(const sl_config *config, const sl_sink_config *sink,
                                sl_settings *settings, sl_setting_error *err) {
    /* The sink's own properties come last, and so win. */
    SL_AUTO(sl_string_list_free) sl_string_list properties = {0};
    SL_TRY(resolve_properties(sink->plugin, &config->kafka_settings, &properties, err));
    const sl_setting *own = properties_of(settings);
    SL_FOR_EACH (pair, &own->values)
        sl_string_list_add(&properties, sl_text(*pair));
    set_properties(settings, &properties);

    bool takes_registry = takes_the_registry(settings, sink);
    SL_FOR_EACH (setting, &config->kafka_settings.all)
        if (sl_settings_find(settings, setting->name) == NULL &&
            (takes_registry || !is_about_the_registry(setting->name)) &&
            !(has_events(sink) && is_about_tables(setting->name)))
            sl_settings_add_copy(settings, setting->name, setting);
    return SL_OK;
}

sl_status sl_kafka_read_destination(sl_sink_config *sink, const sl_settings *settings,
                                    sl_option_memory *memory, sl_setting_error *err) {
    if (strcmp(sink->type, SL_KAFKA_SINK_TYPE) != 0)
        return SL_OK;
    SL_TRY(read_setting(sink->plugin, "topic", SL_OPTION_STRING, settings, &sink->kafka_topic,
                        memory, err));
    if (sink->kafka_topic == NULL && !has_events(sink))
        sink->kafka_topic = "{connector}.{table}"; /* The plugin's default for tables. */
    return read_setting(sink->plugin, "bootstrap_servers", SL_OPTION_STRING, settings,
                        &sink->kafka_brokers, memory, err);
}

/* As Kafka compares topics' names: a dot, and whatever the sink replaces, is an underscore. */
static void add_compared_name(sl_buffer *out, const char *connector) {
    for (const char *at = connector; *at != '\0'; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte < 0x80 && (isalnum(byte) || byte == '-'))
            sl_buffer_add_char(out, *at);
        else if ((byte & 0xC0) != 0x80) /* It starts a character. */
            sl_buffer_add_char(out, '_');
    }
}

bool sl_kafka_confuses_names(const char *connector, const char *other) {
    SL_AUTO(sl_buffer_free) sl_buffer ours = {0};
    SL_AUTO(sl_buffer_free) sl_buffer theirs = {0};
    add_compared_name(&ours, connector);
    add_compared_name(&theirs, other);
    return strcmp(connector, other) != 0 &&
           sl_bytes_equal(sl_buffer_bytes(&ours), sl_buffer_bytes(&theirs));
}

#define CONNECTOR "{connector}"

char *sl_kafka_compared_topic(const char *topic, const char *connector) {
    sl_buffer name = {0};
    while (*topic != '\0') {
        if (sl_bytes_start_with(sl_text(topic), SL_LITERAL(CONNECTOR))) {
            add_compared_name(&name, connector);
            topic += strlen(CONNECTOR);
        } else {
            sl_buffer_add_char(&name, (char)(*topic == '.' ? '_' : *topic));
            topic++;
        }
    }
    return sl_buffer_text(&name);
}

/* NULL unless the sink's `topic` has {connector}. Owns: the caller. */
static char *compared_topic(const sl_connector_config *connector, const sl_sink_config *sink) {
    const char *topic = sink->kafka_topic;
    return topic != NULL && strstr(topic, CONNECTOR) != NULL
               ? sl_kafka_compared_topic(topic, connector->name)
               : NULL;
}

sl_status sl_kafka_compare_topics(const sl_connector_config *connector,
                                  const sl_connector_config *other, sl_setting_error *err) {
    SL_FOR_EACH (ours, &connector->sinks) {
        SL_AUTO_FREE char *our_topic = compared_topic(connector, ours);
        if (our_topic == NULL)
            continue;
        SL_FOR_EACH (theirs, &other->sinks) {
            SL_AUTO_FREE char *their_topic = compared_topic(other, theirs);
            if (sl_same_text(our_topic, their_topic) &&
                sl_same_text(ours->kafka_brokers, theirs->kafka_brokers))
                return sl_fail_setting(
                    err, "name",
                    "in a Kafka topic's name, \"%s\" and \"%s\" count as the "
                    "same, so sink \"%s\" would meet that connector's sink \"%s\" in "
                    "its topics. Give one of them a topic without {connector}",
                    connector->name, other->name, ours->name, theirs->name);
        }
    }
    return SL_OK;
}
