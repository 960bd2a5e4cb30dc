#include "names.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text/percent.h"
#include "base/text/regex.h"

#define TABLE SL_LITERAL("{table}")
#define CONNECTOR SL_LITERAL("{connector}")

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
        else if (!skip(&rest, TABLE) && !skip(&rest, CONNECTOR))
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

char *names_topic(const char *template, const char *connector, sl_bytes table) {
    sl_buffer name = {0};
    for (sl_bytes rest = sl_text(template); rest.size > 0;) {
        if (skip(&rest, TABLE)) {
            add_legal(&name, table, '_');
        } else if (skip(&rest, CONNECTOR)) {
            add_legal(&name, sl_text(connector), '_');
        } else {
            sl_buffer_add_char(&name, rest.data[0]);
            rest = sl_bytes_after(rest, 1);
        }
    }
    if (name.size > TOPIC_MAX_BYTES) {
        uint64_t hash = sl_hash(sl_buffer_bytes(&name));
        name.size = TOPIC_MAX_BYTES - HASH_SUFFIX_BYTES;
        sl_buffer_printf(&name, "-%016" PRIx64, hash);
    }
    if (name.size == 0 || is_reserved(sl_buffer_text(&name)))
        sl_buffer_add_char(&name, '_');
    return sl_buffer_text(&name);
}

sl_status names_route(const kafka_context *context, sl_bytes table, char **topic, sl_error *err) {
    sl_strings routes = context->config->topic_routes;
    *topic = names_topic(context->config->topic, context->connector, table);
    for (size_t i = 0; i < routes.count; i++) {
        char *routed;
        if (sl_rewrite_apply(routes.items[i], *topic, &routed, err) != SL_OK)
            return sl_wrap(err, "topic_routes: item %zu, for table %.*s", i + 1, SL_SPAN(table));
        if (routed != NULL) {
            free(*topic);
            *topic = routed;
        }
    }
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

static bool is_plain(uint8_t byte) {
    return is_legal((char)byte);
}

void names_add_escaped(sl_buffer *out, const char *text) {
    sl_percent_encode(out, sl_text(text), is_plain);
}

char *names_writer(const sl_setup *setup) {
    sl_buffer name = {0};
    const char *parts[] = {setup->worker, setup->connector, setup->sink};
    for (size_t i = 0; i < SL_COUNT(parts); i++) {
        names_add_escaped(&name, parts[i]);
        sl_buffer_add_char(&name, '/');
    }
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
