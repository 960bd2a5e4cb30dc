#include "config/connect_properties.h"

#include "base/json/writer.h"
#include "base/text/suggest.h"

json_t *sl_json_text(const char *text) {
    if (text == NULL)
        return json_null();
    SL_AUTO(sl_buffer_free) sl_buffer quoted = {0};
    sl_json_add_string(&quoted, sl_text(text));
    return json_loadb(quoted.data, quoted.size, JSON_DECODE_ANY, NULL);
}

/* Lists ----------------------------------------------------------------------------------------*/

static bool read_array(const char *value, sl_string_list *items) {
    json_auto_t *array = *value == '[' ? json_loads(value, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return false;
    for (size_t i = 0; i < json_array_size(array); i++)
        sl_string_list_add(items, sl_text(json_string_value(json_array_get(array, i))));
    return array != NULL;
}

sl_string_list sl_flat_split(const char *value) {
    sl_string_list items = {0};
    if (!read_array(value, &items))
        for (sl_bytes rest = sl_text(value), item; sl_bytes_split(&rest, ',', &item);)
            if (sl_bytes_trim(item).size > 0)
                sl_string_list_add(&items, sl_bytes_trim(item));
    return items;
}

char *sl_flat_join(const sl_string_list *items) {
    bool is_clear = items->count > 0;
    SL_FOR_EACH (item, items)
        is_clear &= **item != '\0' && **item != '[' && strchr(*item, ',') == NULL &&
                    sl_bytes_trim(sl_text(*item)).size == strlen(*item);
    sl_buffer text = {0};
    sl_buffer_add(&text, sl_text(is_clear ? "" : "["));
    for (size_t i = 0; i < items->count; i++) {
        sl_buffer_add(&text, sl_text(i > 0 ? "," : ""));
        if (is_clear)
            sl_buffer_add(&text, sl_text(items->items[i]));
        else
            sl_json_add_string(&text, sl_text(items->items[i]));
    }
    sl_buffer_add(&text, sl_text(is_clear ? "" : "]"));
    return sl_buffer_text(&text);
}

/* From a spec ----------------------------------------------------------------------------------*/

char *sl_flat_key(const sl_connector_spec *spec, const sl_settings *block, const char *setting) {
    const char *dot = *setting != '\0' ? "." : "";
    if (block == &spec->own)
        return sl_strdup(strcmp(setting, "tasks") == 0 ? "tasks.max" : setting);
    if (block == &spec->source)
        return strcmp(setting, "type") == 0 ? sl_strdup("connector.class")
                                            : sl_format("source%s%s", dot, setting);
    const sl_setting *name = sl_settings_find(block, "name");
    return sl_format("sinks.%s%s%s", name != NULL && !name->is_list ? name->values.items[0] : "",
                     dot, setting);
}

static void put_block(json_t *flat, const sl_connector_spec *spec, const sl_settings *block) {
    bool is_sink = block != &spec->own && block != &spec->source;
    SL_FOR_EACH (setting, &block->all) {
        if (is_sink && strcmp(setting->name, "name") == 0)
            continue;
        SL_AUTO_FREE char *key = sl_flat_key(spec, block, setting->name);
        SL_AUTO_FREE char *value =
            setting->is_list ? sl_flat_join(&setting->values) : sl_strdup(setting->values.items[0]);
        json_auto_t *safe_key = sl_json_text(key);
        json_object_set_new(flat, json_string_value(safe_key), sl_json_text(value));
    }
}

json_t *sl_flat_from_spec(const sl_connector_spec *spec) {
    json_t *flat = json_object();
    put_block(flat, spec, &spec->own);
    put_block(flat, spec, &spec->source);
    SL_FOR_EACH (sink, &spec->sinks)
        put_block(flat, spec, sink);
    return flat;
}

/* To a spec ------------------------------------------------------------------------------------*/

static void add_setting(sl_settings *settings, const char *name, const char *value) {
    sl_setting *setting = sl_settings_add(settings, name, 0);
    setting->is_list = read_array(value, &setting->values);
    if (!setting->is_list)
        sl_string_list_add(&setting->values, sl_text(value));
}

static sl_settings *sink_named(sl_connector_spec *spec, sl_bytes name, const sl_policy *policy) {
    SL_FOR_EACH (sink, &spec->sinks)
        if (sl_bytes_equal(sl_text(sink->all.items[0].values.items[0]), name))
            return sink;
    sl_settings *added = SL_PUSH(&spec->sinks);
    *added = (sl_settings){.policy = policy};
    sl_string_list_add(&sl_settings_add(added, "name", 0)->values, name);
    return added;
}

static sl_status fail_unknown(const char *key, sl_setting_error *err) {
    static const char *const known[] = {"name", "connector.class", "tasks.max"};
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = key};
    for (size_t i = 0; i < SL_COUNT(known); i++)
        sl_suggestion_offer(&suggestion, known[i]);
    return sl_fail_setting(
        err, key, "unknown setting; %s",
        suggestion.nearest != NULL
            ? sl_suggestion_hint(&suggestion)
            : "write a source's as source.<setting>, and a sink's as sinks.<sink>.<setting>");
}

static sl_status add_key(sl_connector_spec *spec, const char *key, const char *value,
                         sl_setting_error *err) {
    const char *rest = key + strcspn(key, "."), *dot = *rest != '\0' ? strchr(rest + 1, '.') : NULL;
    /* The names say which connector and sink this is, so they cannot come from elsewhere. */
    if ((strcmp(key, "name") == 0 && strstr(value, "${") != NULL) || strstr(key, "${") != NULL)
        return sl_fail_setting(err, key, "a name cannot have a reference in it");
    if (strcmp(key, "name") == 0)
        sl_settings_set(&spec->own, "name", value);
    else if (strcmp(key, "tasks.max") == 0)
        sl_settings_set(&spec->own, "tasks", value);
    else if (strcmp(key, "connector.class") == 0)
        sl_settings_set(&spec->source, "type", value);
    else if (strcmp(key, "source.type") == 0)
        return sl_fail_setting(err, "source.type", "write it as connector.class");
    else if (sl_bytes_start_with(sl_text(key), SL_LITERAL("source.")))
        add_setting(&spec->source, rest + 1, value);
    else if (sl_bytes_start_with(sl_text(key), SL_LITERAL("sinks.")) && dot != NULL &&
             strcmp(dot, ".name") != 0)
        add_setting(
            sink_named(spec, (sl_bytes){rest + 1, (size_t)(dot - rest - 1)}, spec->own.policy),
            dot + 1, value);
    else
        return fail_unknown(key, err);
    return SL_OK;
}

sl_status sl_flat_read(const json_t *flat, const sl_policy *policy, sl_connector_spec *spec,
                       sl_setting_error *err) {
    spec->own.policy = spec->source.policy = policy;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)flat, key, value) {
        if (!json_is_string(value))
            return sl_fail_setting(err, key,
                                   "Null value can not be supplied as the configuration value.");
        SL_TRY(add_key(spec, key, json_string_value(value), err));
    }
    return SL_OK;
}

sl_status sl_flat_to_spec(const json_t *flat, const sl_policy *policy, sl_connector_spec *spec,
                          sl_error *err) {
    sl_setting_error problem;
    sl_status status = sl_flat_read(flat, policy, spec, &problem);
    return status == SL_OK ? SL_OK : sl_setting_error_format(&problem, err);
}
