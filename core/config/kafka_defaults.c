#include "config/kafka_defaults.h"

#include <ctype.h>

#define BLOCK "kafka."

/* Its name within the block, or NULL if it is none of the plugin's. */
static const char *plugin_setting(const char *name) {
    bool is_inside = sl_bytes_start_with(sl_text(name), SL_LITERAL(BLOCK));
    return is_inside && strcmp(name, BLOCK "converter") != 0 ? name + strlen(BLOCK) : NULL;
}

static void add_copy(sl_settings *settings, const char *name, const sl_setting *original) {
    sl_setting *copy = sl_settings_add(settings, name, original->line);
    copy->values = sl_string_list_copy(&original->values);
    copy->is_list = original->is_list;
}

sl_settings sl_worker_kafka_set_aside(const sl_settings *worker) {
    sl_settings rest = {.file = worker->file, .line = worker->line, .policy = worker->policy};
    SL_FOR_EACH (setting, &worker->all)
        if (plugin_setting(setting->name) == NULL ||
            strcmp(setting->name, BLOCK "bootstrap_servers") == 0)
            add_copy(&rest, setting->name, setting);
    return rest;
}

/* As a sink that sets nothing else would have it. */
static sl_status try_with_plugin(sl_config *config, sl_error *err) {
    sl_sink_config sink = {.name = SL_KAFKA_SINK_TYPE, .format_config.format = SL_FORMAT_DEBEZIUM};
    if (sl_plugins_get(&config->plugins, SL_KAFKA_SINK_TYPE, &sink.plugin, err) != SL_OK)
        return sl_wrap(err, "bootstrap_servers");
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    sink.plugin_config = *SL_PUSH(&memory) = sl_alloc(sink.plugin->table.config_size);
    SL_TRY(sl_options_bind(&(sl_binding){sink.plugin->options, sink.plugin_config}, 1,
                           &config->kafka_settings, &memory, err));
    sl_connector_config connector = {.name = "connector", .worker = &config->worker};
    sl_setup setup = sl_sink_setup(&connector, &sink);
    return sink.plugin->table.validate != NULL ? sink.plugin->table.validate(&setup, err) : SL_OK;
}

sl_status sl_worker_kafka_make(sl_config *config, const sl_settings *worker, sl_error *err) {
    SL_FOR_EACH (setting, &worker->all)
        if (plugin_setting(setting->name) != NULL)
            add_copy(&config->kafka_settings, plugin_setting(setting->name), setting);
    int32_t converter = config->worker.kafka.converter;
    if (config->kafka_settings.all.count == 0 && converter == SL_CONVERTER_UNCHOSEN)
        return SL_OK;
    if (try_with_plugin(config, err) != SL_OK) {
        SL_AUTO_FREE char *message = sl_strdup(err->message);
        return sl_fail(err, SL_FATAL, BLOCK "%s", message);
    }
    if (converter == SL_CONVERTER_AVRO &&
        sl_settings_find(&config->kafka_settings, "schema_registry") == NULL)
        return sl_fail(err, SL_FATAL,
                       BLOCK "converter: Avro needs the converter's registry; add schema_registry");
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

/* All of it or none, so that the worker's password goes to no registry but the worker's. */
static bool takes_the_registry(const sl_settings *own, const sl_sink_config *sink) {
    SL_FOR_EACH (setting, &own->all)
        if (sl_bytes_start_with(sl_text(setting->name), SL_LITERAL("schema_registry")))
            return false;
    return sink->format_config.encoding == SL_ENCODING_AVRO;
}

/* One of these could send the worker's secrets elsewhere, or in the clear. */
static sl_status check_tuning_only(sl_strings properties, sl_error *err) {
    static const char *const words[] = {"sasl", "ssl", "security"};
    for (size_t i = 0; i < properties.count; i++) {
        const char *pair = properties.items[i];
        size_t name_size = strcspn(pair, "=");
        for (size_t j = 0; j < SL_COUNT(words); j++)
            if (memmem(pair, name_size, words[j], strlen(words[j])) != NULL)
                return sl_fail(err, SL_FATAL,
                               "properties: a connector made through the API cannot set %.*s for "
                               "the brokers of worker.kafka; give the sink bootstrap_servers",
                               (int)name_size, pair);
    }
    return SL_OK;
}

/* The sink's come last, and so win. */
static sl_status lend_properties(const sl_config *config, const sl_option *option,
                                 const sl_policy *policy, sl_sink_config *sink,
                                 sl_option_memory *memory, sl_error *err) {
    sl_strings *member = (sl_strings *)((char *)sink->plugin_config + option->offset);
    sl_strings own = *member;
    if (policy != NULL)
        SL_TRY(check_tuning_only(own, err));
    *member = (sl_strings){0};
    SL_TRY(sl_option_bind(option, sink->plugin_config, &config->kafka_settings, memory, err));
    sl_strings lent = *member;
    const char **both = *SL_PUSH(memory) = sl_alloc((lent.count + own.count) * sizeof *both);
    for (size_t i = 0; i < lent.count + own.count; i++)
        both[i] = i < lent.count ? lent.items[i] : own.items[i - lent.count];
    *member = (sl_strings){both, lent.count + own.count};
    return SL_OK;
}

sl_status sl_worker_kafka_lend(const sl_config *config, const sl_settings *own,
                               sl_sink_config *sink, sl_option_memory *memory, sl_error *err) {
    sl_option_table options = sink->plugin->options;
    for (const sl_option *option = options.options; options.count-- > 0; option++) {
        if (strcmp(option->name, "properties") == 0 && option->type == SL_OPTION_LIST)
            SL_TRY(lend_properties(config, option, own->policy, sink, memory, err));
        else if (sl_settings_find(&config->kafka_settings, option->name) != NULL &&
                 sl_settings_find(own, option->name) == NULL &&
                 (!is_about_the_registry(option->name) || takes_the_registry(own, sink)))
            SL_TRY(
                sl_option_bind(option, sink->plugin_config, &config->kafka_settings, memory, err));
    }
    return SL_OK;
}

/* The value of one of the plugin's text options; empty if it has none. */
static const char *text_option(const sl_sink_config *sink, const char *name) {
    sl_option_table options = sink->plugin->options;
    const char *value = NULL;
    for (const sl_option *option = options.options; options.count-- > 0; option++)
        if (strcmp(option->name, name) == 0 && option->type == SL_OPTION_STRING)
            value = *(const char **)((char *)sink->plugin_config + option->offset);
    return value != NULL ? value : "";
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

/* The sink's `topic` with {connector} filled in, as Kafka compares it. NULL unless it has
 * {connector}. Owns: the caller. */
static char *compared_topic(const sl_connector_config *connector, const sl_sink_config *sink) {
    static const char placeholder[] = "{connector}";
    const char *topic = text_option(sink, "topic");
    if (strcmp(sink->type, SL_KAFKA_SINK_TYPE) != 0 || strstr(topic, placeholder) == NULL)
        return NULL;
    sl_buffer name = {0};
    while (*topic != '\0') {
        if (!sl_bytes_start_with(sl_text(topic), sl_text(placeholder))) {
            sl_buffer_add_char(&name, (char)(*topic == '.' ? '_' : *topic));
            topic++;
            continue;
        }
        topic += strlen(placeholder);
        add_compared_name(&name, connector->name);
    }
    return sl_buffer_text(&name);
}

sl_status sl_kafka_check_topics_differ(const sl_connector_config *connector,
                                       const sl_connector_config *other, sl_error *err) {
    SL_FOR_EACH (ours, &connector->sinks) {
        SL_AUTO_FREE char *our_topic = compared_topic(connector, ours);
        if (our_topic == NULL)
            continue;
        SL_FOR_EACH (theirs, &other->sinks) {
            SL_AUTO_FREE char *their_topic = compared_topic(other, theirs);
            if (sl_same_text(our_topic, their_topic) &&
                strcmp(text_option(ours, "bootstrap_servers"),
                       text_option(theirs, "bootstrap_servers")) == 0)
                return sl_fail(err, SL_FATAL,
                               "name: in a Kafka topic's name, \"%s\" and \"%s\" count as the "
                               "same, so sink \"%s\" would meet that connector's sink \"%s\" in "
                               "its topics. Give one of them a topic without {connector}",
                               connector->name, other->name, ours->name, theirs->name);
        }
    }
    return SL_OK;
}
