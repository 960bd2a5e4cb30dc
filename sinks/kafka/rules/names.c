#include "names.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/text/percent.h"
#include "base/text/regex.h"

#define TABLE SL_LITERAL("{table}")
#define CONNECTOR SL_LITERAL("{connector}")
#define ROUTE SL_LITERAL("{route}")

enum { HASH_DIGITS = 16, HASH_SUFFIX_BYTES = HASH_DIGITS + 1 };

static bool is_legal(char c) {
    return sl_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
           c == '-' || c == '_';
}

static bool is_reserved(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool skip(sl_bytes *rest, sl_bytes prefix) {
    if (!sl_bytes_start_with(*rest, prefix))
        return false;
    *rest = sl_bytes_after(*rest, prefix.size);
    return true;
}

bool names_is_template(const char *text) {
    sl_bytes rest = sl_text(text);
    if (rest.size == 0 || rest.size > TOPIC_MAX_BYTES || is_reserved(text))
        return false;
    while (rest.size > 0) {
        if (is_legal(rest.data[0]))
            rest = sl_bytes_after(rest, 1);
        else if (!skip(&rest, TABLE) && !skip(&rest, CONNECTOR) && !skip(&rest, ROUTE))
            return false;
    }
    return true;
}

bool names_is_topic(const char *text) {
    return names_is_template(text) && strchr(text, '{') == NULL;
}

static void add_legal(sl_buffer *out, sl_bytes text, char replacement) {
    for (size_t i = 0; i < text.size; i++) {
        bool continues_a_character = ((unsigned char)text.data[i] & 0xc0) == 0x80;
        if (is_legal(text.data[i]))
            sl_buffer_add_char(out, text.data[i]);
        else if (!continues_a_character)
            sl_buffer_add_char(out, replacement);
    }
}

/* The table and the route are added as they are. */
static void fill_in(sl_buffer *name, const char *template, const char *connector, sl_bytes table,
                    sl_bytes route) {
    for (sl_bytes rest = sl_text(template); rest.size > 0;) {
        if (skip(&rest, TABLE)) {
            sl_buffer_add(name, table);
        } else if (skip(&rest, CONNECTOR)) {
            add_legal(name, sl_text(connector), '_');
        } else if (skip(&rest, ROUTE)) {
            sl_buffer_add(name, route);
        } else {
            sl_bytes plain = {rest.data, 1 + strcspn(rest.data + 1, "{")};
            sl_buffer_add(name, plain);
            rest = sl_bytes_after(rest, plain.size);
        }
    }
}

char *names_topic(const char *template, const char *connector, sl_bytes table) {
    sl_buffer name = {0};
    SL_AUTO(sl_buffer_free) sl_buffer legal = {0};
    add_legal(&legal, table, '_');
    fill_in(&name, template, connector, sl_buffer_bytes(&legal), (sl_bytes){0});
    if (name.size > TOPIC_MAX_BYTES) {
        uint64_t hash = sl_hash(sl_buffer_bytes(&name));
        name.size = TOPIC_MAX_BYTES - HASH_SUFFIX_BYTES;
        sl_buffer_printf(&name, "-%016" PRIx64, hash);
    }
    if (name.size == 0 || is_reserved(sl_buffer_text(&name)))
        sl_buffer_add_char(&name, '_');
    return sl_buffer_text(&name);
}

void names_add_for_event(sl_buffer *name, const kafka_context *context, sl_bytes table,
                         sl_bytes route) {
    SL_AUTO(sl_buffer_free) sl_buffer legal = {0};
    if (strstr(context->topic, "{table}") != NULL)
        add_legal(&legal, table, '_');
    fill_in(name, context->topic, context->connector, sl_buffer_bytes(&legal), route);
}

bool names_is_route(sl_bytes route) {
    for (size_t i = 0; i < route.size; i++)
        if (!is_legal(route.data[i]))
            return false;
    return route.size > 0;
}

sl_status names_rewrite(const kafka_config *config, char **topic, const char **last_rule,
                        sl_error *err) {
    sl_strings routes = config->topic_routes;
    for (size_t i = 0; i < routes.count; i++) {
        char *routed;
        if (sl_rewrite_apply(routes.items[i], *topic, &routed, err) != SL_OK)
            return sl_wrap(err, "topic_routes: item %zu", i + 1);
        if (routed != NULL) {
            free(*topic);
            *topic = routed;
            *last_rule = routes.items[i];
        }
    }
    return SL_OK;
}

sl_status names_route(const kafka_context *context, sl_bytes table, char **topic, sl_error *err) {
    *topic = names_topic(context->topic, context->connector, table);
    if (names_rewrite(context->config, topic, &(const char *){0}, err) != SL_OK)
        return sl_wrap(err, "table %.*s", SL_SPAN(table));
    if (!names_is_topic(*topic))
        return sl_fail(
            err, SL_FATAL,
            "topic_routes: table %.*s would go to \"%.300s\", and a topic's name is 1 to "
            "%d letters, digits, dots, dashes and underscores; change the replacement",
            SL_SPAN(table), *topic, TOPIC_MAX_BYTES);
    return SL_OK;
}

bool names_depend_on_replacement(const kafka_context *context, sl_bytes table, const char *topic) {
    SL_AUTO(sl_buffer_free) sl_buffer with_dashes = {0};
    add_legal(&with_dashes, table, '-');
    SL_AUTO_FREE char *other = NULL;
    sl_error ignored;
    return names_route(context, sl_buffer_bytes(&with_dashes), &other, &ignored) != SL_OK ||
           strcmp(other, topic) != 0;
}

char *names_compared(const char *topic) {
    char *name = sl_strdup(topic);
    for (char *dot = name; (dot = strchr(dot, '.')) != NULL;)
        *dot = '_';
    return name;
}

bool names_collide(const char *topic, const char *other) {
    SL_AUTO_FREE char *first = names_compared(topic);
    SL_AUTO_FREE char *second = names_compared(other);
    return strcmp(first, second) == 0;
}

bool names_is_cluster_topic(const char *group, const char *topic) {
    if (group == NULL)
        return false;
    SL_AUTO_FREE char *prefix = names_compared(group);
    SL_AUTO_FREE char *name = names_compared(topic);
    sl_bytes rest = sl_text(name);
    if (!skip(&rest, sl_text(prefix)))
        return false;
    if (skip(&rest, SL_LITERAL("-tasks-")))
        return strspn(rest.data, "0123456789abcdef") == HASH_DIGITS;
    return strcmp(rest.data, "-config") == 0 || strcmp(rest.data, "-state") == 0 ||
           strcmp(rest.data, "-status") == 0;
}

const char *names_owner(const kafka_context *context, const char *topic) {
    const kafka_config *config = context->config;
    return names_collide(topic, config->checkpoint_topic)  ? "the checkpoint"
           : names_collide(topic, config->schema_topic)    ? "the schema"
           : names_collide(topic, config->watermark_topic) ? "the watermark"
           : names_is_cluster_topic(context->group, topic) ? "the cluster's own"
                                                           : NULL;
}

bool names_may_be_data_topic(const char *template, const char *connector, const char *topic) {
    SL_AUTO(sl_buffer_free) sl_buffer pattern = {0};
    fill_in(&pattern, template, connector, SL_LITERAL("*"), SL_LITERAL("*"));
    SL_AUTO_FREE char *wanted = names_compared(sl_buffer_text(&pattern));
    SL_AUTO_FREE char *name = names_compared(topic);
    return wanted[strspn(wanted, "*")] != '\0' && fnmatch(wanted, name, 0) == 0;
}

bool names_is_internal(const char *topic) {
    return *topic == '_' || *topic == '.';
}

static bool is_plain(uint8_t byte) {
    return is_legal((char)byte);
}

void names_add_escaped(sl_buffer *out, const char *text) {
    sl_percent_encode(out, sl_text(text), is_plain);
}

void names_add_sink(sl_buffer *out, const char *worker, const char *connector, const char *sink) {
    const char *parts[] = {worker, connector, sink};
    for (size_t i = 0; i < SL_COUNT(parts); i++) {
        names_add_escaped(out, parts[i]);
        sl_buffer_add_char(out, '/');
    }
}

char *names_writer(const sl_setup *setup) {
    sl_buffer name = {0};
    names_add_sink(&name, setup->worker, setup->connector, setup->sink);
    sl_buffer_add_uint(&name, setup->task, 1);
    return sl_buffer_text(&name);
}

char *names_subject(int32_t strategy, const char *topic, message_part part, sl_bytes record_name) {
    switch (strategy) {
    case SUBJECT_RECORD:
        return sl_bytes_dup(record_name);
    case SUBJECT_TOPIC_RECORD:
        return sl_format("%s-%.*s", topic, SL_SPAN(record_name));
    default:
        return sl_format("%s-%s", topic, part == PART_KEY ? "key" : "value");
    }
}
