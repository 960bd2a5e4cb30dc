#include "config/route_reach.h"

#include <fnmatch.h>

#include "base/text/topic_pattern.h"
#include "config/kafka_defaults.h"
#include "encode/format.h"

/* The member of the plugin's config, or NULL if it has no such option. */
static const void *value_of(const sl_sink_config *sink, const char *name, sl_option_type type) {
    const sl_option *option = sl_option_find(sink->plugin->options, name);
    return option != NULL && option->type == type ? (char *)sink->plugin_config + option->offset
                                                  : NULL;
}

/* Without the project that Pub/Sub puts before it. */
static const char *topic_of(const sl_sink_config *sink, const char *name, const char *fallback) {
    const char *const *value = value_of(sink, name, SL_OPTION_STRING);
    if (value == NULL || *value == NULL)
        return fallback;
    const char *slash = strrchr(*value, '/');
    return slash != NULL ? slash + 1 : *value;
}

static sl_strings list_of(const sl_sink_config *sink, const char *name) {
    const sl_strings *value = value_of(sink, name, SL_OPTION_LIST);
    return value != NULL ? *value : (sl_strings){0};
}

/* One with no fixed text fits nothing: the sink holds it to allowed_topics, or to a table's name.
 */
static bool fits(const char *connector, const char *pattern, const char *topic) {
    SL_AUTO_FREE char *filled = sl_kafka_compared_topic(pattern, connector);
    SL_AUTO_FREE char *glob = sl_topic_pattern_glob(filled);
    SL_AUTO_FREE char *name = sl_kafka_compared_topic(topic, connector);
    return glob[strspn(glob, "*")] != '\0' && fnmatch(glob, name, 0) == 0;
}

static bool can_reach(const char *connector, const sl_sink_config *sink, const char *topic) {
    const char *pattern = topic_of(sink, "topic", "outbox.event.{route}");
    if (!sl_format_config_has_events(&sink->format_config) || strstr(pattern, "{route}") == NULL)
        return false;
    sl_strings allowed = list_of(sink, "allowed_topics"), rewrites = list_of(sink, "topic_routes");
    if (allowed.count > 0)
        return sl_topic_is_among(allowed, topic);
    bool is_reached = fits(connector, pattern, topic);
    for (size_t i = 0; i < rewrites.count; i++) {
        SL_AUTO_FREE char *replacement = sl_topic_pattern_of_rewrite(rewrites.items[i]);
        is_reached |= fits(connector, replacement, topic);
    }
    return is_reached;
}

static sl_status check_sink(const sl_connector_config *connector, const sl_sink_config *sink,
                            const sl_connector_config *other, sl_setting_error *err) {
    static const char *const options[] = {"checkpoint_topic", "schema_topic", "watermark_topic"};
    SL_FOR_EACH (theirs, &other->sinks) {
        if (theirs == sink || strcmp(theirs->type, sink->type) != 0)
            continue;
        for (size_t i = 0; i < SL_COUNT(options); i++) {
            const char *topic = topic_of(theirs, options[i], "");
            if (*topic != '\0' && can_reach(connector->name, sink, topic))
                return sl_fail_setting(
                    err, "sinks",
                    "a route of sink \"%s\" of connector \"%s\" could reach %s, which is the %s of "
                    "sink \"%s\" of connector \"%s\". Rename that topic, or list only the events' "
                    "topics in the first sink's allowed_topics",
                    sink->name, connector->name, topic, options[i], theirs->name, other->name);
        }
    }
    return SL_OK;
}

sl_status sl_route_reach_check(const sl_connector_config *connector,
                               const sl_connector_config *other, sl_setting_error *err) {
    SL_FOR_EACH (sink, &connector->sinks)
        SL_TRY(check_sink(connector, sink, other, err));
    SL_FOR_EACH (sink, &other->sinks)
        SL_TRY(check_sink(other, sink, connector, err));
    return SL_OK;
}

bool sl_route_reach_applies(const sl_connector_spec *spec) {
    SL_FOR_EACH (sink, &spec->sinks) {
        const sl_setting *format = sl_settings_find(sink, "format");
        const char *name = format != NULL && !format->is_list ? format->values.items[0] : "";
        if (strcmp(name, "outbox") == 0 || strstr(name, "${") != NULL)
            return true;
    }
    return false;
}
