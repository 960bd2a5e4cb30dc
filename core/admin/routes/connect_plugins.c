/* Kafka Connect's routes for plugins. The sources are its connectors. Our sinks are parts of a
 * connector and cannot be one, so they are listed only on request. */
#include "admin/config_validation.h"
#include "admin/routes/routes.h"
#include "admin/secrets.h"
#include "config/connect_properties.h"
#include "config/debezium/properties.h"
#include "config/debezium/translation.h"

static void add_plugin(json_t *plugins, const char *class, const char *type) {
    json_array_append_new(plugins, json_pack("{s:o,s:s,s:s}", "class", sl_json_text(class), "type",
                                             type, "version", SL_VERSION));
}

void sl_get_plugins(const sl_request *request, sl_reply *reply) {
    const sl_config *config = request->admin->config;
    json_t *plugins = json_array();
    for (const sl_source_type *const *type = config->source_types; *type != NULL; type++)
        add_plugin(plugins, (*type)->name, "source");
    add_plugin(plugins, SL_DEBEZIUM_CLASS, "source");
    SL_AUTO(sl_string_list_free) sl_string_list sinks = {0};
    if (sl_request_has(request, "connectorsOnly", "false"))
        sl_plugins_list(&config->plugins, &sinks);
    SL_FOR_EACH (sink, &sinks)
        add_plugin(plugins, *sink, "sink");
    sl_reply_json(reply, 200, plugins);
}

static const char *type_of(const sl_option *option) {
    if (option->flags & SL_OPTION_SECRET)
        return "PASSWORD";
    if (option->type == SL_OPTION_LIST || option->type == SL_OPTION_CHOICES)
        return "LIST";
    return option->type == SL_OPTION_BOOL      ? "BOOLEAN"
           : option->type == SL_OPTION_INTEGER ? "LONG"
                                               : "STRING";
}

static json_t *group_of(const sl_key *key) {
    return key->block_size > 0 ? json_stringn(key->name, key->block_size - 1)
                               : json_string("Common");
}

static json_t *definition_of(const sl_key *key, size_t order) {
    const sl_option *option = key->option;
    bool is_required = option->flags & SL_OPTION_REQUIRED;
    return json_pack("{s:o,s:s,s:b,s:o,s:s,s:o,s:o,s:s,s:o,s:[],s:i}", "name",
                     sl_json_text(key->name), "type", type_of(option), "required", is_required,
                     "default_value", sl_json_text(option->fallback), "importance",
                     is_required ? "HIGH" : "MEDIUM", "documentation", sl_json_text(option->help),
                     "group", group_of(key), "width", "MEDIUM", "display_name",
                     sl_json_text(key->name), "dependents", "order_in_group", (int)order + 1);
}

void sl_get_plugin_config(const sl_request *request, sl_reply *reply) {
    sl_config *config = request->admin->config;
    const sl_source_type *source = sl_config_source_type(config, request->name);
    SL_AUTO(sl_config_keys_free) sl_config_keys keys = {0};
    const sl_plugin *sink;
    sl_error ignored;
    if (source != NULL) {
        sl_config_keys_add(&keys, "source.", source->options);
    } else if (sl_connect_class_is(request->name, SL_DEBEZIUM_CLASS)) {
        sl_config_keys_add_debezium(&keys, NULL);
    } else if (sl_plugins_get(&config->plugins, request->name, &sink, &ignored) == SL_OK) {
        sl_config_keys_add(&keys, "", sl_sink_options());
        sl_config_keys_add(&keys, "", sink->options);
    } else {
        sl_reply_error(reply, 404, "Unknown plugin %s.", request->name);
        return;
    }
    json_t *definitions = json_array();
    for (size_t i = 0; i < keys.count; i++)
        json_array_append_new(definitions, definition_of(&keys.items[i], i));
    sl_reply_json(reply, 200, definitions);
}

/* Takes the key's error out of `errors`. */
static json_t *validation_entry(const sl_key *key, size_t order, const json_t *shown,
                                json_t *errors) {
    json_t *choices = json_array(), *own_errors = json_array();
    for (const char *const *choice = key->option->choices; choice != NULL && *choice != NULL;
         choice++)
        json_array_append_new(choices, sl_json_text(*choice));
    json_array_append(own_errors, json_object_get(errors, key->name));
    const char *value = sl_flat_get(shown, key->name);
    json_t *entry = json_pack("{s:o,s:{s:o,s:o,s:o,s:o,s:b}}", "definition",
                              definition_of(key, order), "value", "name", sl_json_text(key->name),
                              "value", sl_json_text(value != NULL ? value : key->option->fallback),
                              "recommended_values", choices, "errors", own_errors, "visible", true);
    json_object_del(errors, key->name);
    return entry;
}

static json_t *validation(const sl_admin *admin, json_t *flat) {
    const char *name = sl_flat_get(flat, "name");
    json_auto_t *old = name != NULL ? sl_stored_config(admin, name, NULL) : NULL;
    json_auto_t *shown = sl_secrets_hide(admin->config, flat),
                *errors = sl_config_validation_errors(admin, flat, old);
    int error_count = (int)json_object_size(errors);

    /* A key that nothing defines still needs an entry to carry its error. */
    static const sl_option unknown = {.help = "Not a setting."};
    SL_AUTO(sl_config_keys_free) sl_config_keys keys = sl_config_keys_of(admin->config, flat);
    json_t *message;
    json_object_foreach (errors, name, message) {
        const sl_key *known = sl_config_keys_find(&keys, name);
        if (known == NULL || strcmp(known->name, name) != 0)
            *SL_PUSH(&keys) = (sl_key){sl_strdup(name), &unknown, 0};
    }

    json_t *groups = json_pack("[s]", "Common"), *configs = json_array();
    for (size_t i = 0; i < keys.count; i++) {
        json_auto_t *group = group_of(&keys.items[i]);
        if (keys.items[i].block_size > 0 &&
            !json_equal(group, json_array_get(groups, json_array_size(groups) - 1)))
            json_array_append(groups, group);
        json_array_append_new(configs, validation_entry(&keys.items[i], i, shown, errors));
    }
    return json_pack("{s:s,s:i,s:o,s:o}", "name", sl_flat_get(flat, "connector.class"),
                     "error_count", error_count, "groups", groups, "configs", configs);
}

void sl_put_validate(const sl_request *request, sl_reply *reply) {
    json_auto_t *flat = sl_config_validation_read(request->body, NULL, reply);
    const char *class = sl_flat_get(flat, "connector.class");
    if (flat == NULL)
        return;
    if (class == NULL)
        sl_reply_error(reply, 400, "Connector config {...} contains no connector type");
    else if (strcmp(class, request->name) != 0 &&
             !(sl_is_debezium(flat) && sl_connect_class_is(request->name, SL_DEBEZIUM_CLASS)))
        sl_reply_error(reply, 400, "Included connector type %s does not match request type %s",
                       class, request->name);
    else
        sl_reply_json(reply, 200, validation(request->admin, flat));
}
