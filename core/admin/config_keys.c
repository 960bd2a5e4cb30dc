#include "admin/config_keys.h"

#include "config/debezium/properties.h"
#include "config/debezium/translation.h"

static const sl_option class_option = {
    .name = "type", .flags = SL_OPTION_REQUIRED, .help = "The kind of source."};

static void add(sl_config_keys *keys, const char *block, const char *name,
                const sl_option *option) {
    *SL_PUSH(keys) = (sl_key){sl_format("%s%s", block, name), option, strlen(block)};
}

void sl_config_keys_add(sl_config_keys *keys, const char *block, sl_option_table options) {
    for (const sl_option *option = options.options; options.count-- > 0; option++)
        add(keys, block, option->name, option);
}

static void add_sink(sl_config_keys *keys, sl_config *config, const json_t *flat,
                     const char *block) {
    /* A sink's name is part of its keys, and no key of its own. */
    sl_option_table common = sl_sink_options();
    for (size_t i = 0; i < common.count; i++)
        if (strcmp(common.options[i].name, "name") != 0)
            add(keys, block, common.options[i].name, &common.options[i]);
    SL_AUTO_FREE char *type_key = sl_format("%stype", block);
    const char *type = sl_flat_get(flat, type_key);
    const sl_plugin *plugin;
    sl_error ignored;
    if (type != NULL && sl_plugins_get(&config->plugins, type, &plugin, &ignored) == SL_OK)
        sl_config_keys_add(keys, block, plugin->options);
}

void sl_config_keys_add_debezium(sl_config_keys *keys, const json_t *flat) {
    for (const sl_debezium_property *each = sl_debezium_properties; each->option.name != NULL;
         each++)
        if (strchr(each->option.name, '*') == NULL)
            add(keys, "", each->option.name, &each->option);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)flat, name, value) {
        const sl_debezium_property *known = sl_debezium_property_named(name);
        if (known != NULL && strchr(known->option.name, '*') != NULL)
            add(keys, "", name, &known->option);
    }
}

sl_config_keys sl_config_keys_of(sl_config *config, const json_t *flat) {
    static const char sinks[] = "sinks.";
    sl_config_keys keys = {0};
    if (sl_is_debezium(flat)) {
        sl_config_keys_add_debezium(&keys, flat);
        return keys;
    }
    add(&keys, "", "connector.class", &class_option);
    for (size_t i = 0; i < sl_connector_options.count; i++) {
        const sl_option *option = &sl_connector_options.options[i];
        add(&keys, "", strcmp(option->name, "tasks") == 0 ? "tasks.max" : option->name, option);
    }
    const char *class = sl_flat_get(flat, "connector.class");
    const sl_source_type *source = class != NULL ? sl_config_source_type(config, class) : NULL;
    if (source != NULL)
        sl_config_keys_add(&keys, "source.", source->options);

    SL_AUTO(sl_string_list_free) sl_string_list blocks = {0};
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)flat, key, value) {
        const char *dot = sl_bytes_start_with(sl_text(key), sl_text(sinks))
                              ? strchr(key + strlen(sinks), '.')
                              : NULL;
        SL_AUTO_FREE char *block =
            dot != NULL ? sl_bytes_dup((sl_bytes){key, (size_t)(dot + 1 - key)}) : NULL;
        if (block != NULL && blocks.count < SL_MAX_SINKS && !sl_string_list_has(&blocks, block)) {
            sl_string_list_add(&blocks, sl_text(block));
            add_sink(&keys, config, flat, block);
        }
    }
    return keys;
}

const sl_key *sl_config_keys_find(const sl_config_keys *keys, const char *name) {
    SL_FOR_EACH (key, keys) {
        size_t size = strlen(key->name);
        if (strncmp(key->name, name, size) == 0 &&
            (name[size] == '\0' || (name[size] == '.' && key->option->flags & SL_OPTION_PAIRS)))
            return key;
    }
    return NULL;
}

void sl_config_keys_free(sl_config_keys *keys) {
    SL_FOR_EACH (key, keys)
        free(key->name);
    free(keys->items);
}
