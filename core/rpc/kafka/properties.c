#include "rpc/kafka/properties.h"

enum { MIN_HIDDEN_BYTES = 6 };

static const sl_kafka_setting java_names[] = {
    {"max.request.size", "message.max.bytes"},
    {"buffer.memory", "queue.buffering.max.kbytes"},
    {"sasl.jaas.config", "sasl.username and sasl.password"},
    {"ssl.truststore.location", "ssl.ca.location, with a PEM file"},
    {NULL, NULL},
};

static const char *look_up(const sl_kafka_setting *table, sl_bytes name) {
    for (; table->name != NULL; table++) {
        sl_bytes listed = sl_text(table->name);
        if (sl_bytes_start_with(name, listed) &&
            (name.size == listed.size || listed.data[listed.size - 1] == '.'))
            break;
    }
    return table->value;
}

bool sl_kafka_property_split(const char *text, sl_kafka_property *pair) {
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._");
    if (size == 0 || text[size] != '=')
        return false;
    *pair = (sl_kafka_property){{text, size}, text + size + 1};
    return true;
}

/* librdkafka's own message is dropped, since it quotes the value. */
static rd_kafka_conf_res_t apply(rd_kafka_conf_t *conf, sl_kafka_property pair) {
    SL_AUTO_FREE char *name = sl_bytes_dup(pair.name);
    char ignored[256];
    return rd_kafka_conf_set(conf, name, pair.value, ignored, sizeof ignored);
}

static sl_status validate(sl_kafka_property pair, const sl_kafka_setting *reserved, sl_error *err) {
    /* librdkafka takes a topic's settings with this prefix too. */
    size_t skipped = sl_bytes_start_with(pair.name, SL_LITERAL("topic.")) ? strlen("topic.") : 0;
    const char *reason = look_up(reserved, sl_bytes_after(pair.name, skipped));
    if (reason != NULL)
        return sl_fail(err, SL_FATAL, "%.*s cannot be set: %s", SL_SPAN(pair.name), reason);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = apply(conf, pair);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_OK)
        return SL_OK;

    const char *ours = look_up(java_names, pair.name);
    if (ours != NULL)
        return sl_fail(err, SL_FATAL, "%.*s is the Java client's; use %s", SL_SPAN(pair.name),
                       ours);
    return sl_fail(
        err, SL_FATAL, "%.*s %s librdkafka %s; see its CONFIGURATION.md", SL_SPAN(pair.name),
        result == RD_KAFKA_CONF_UNKNOWN ? "is not known to" : "has a value that is refused by",
        rd_kafka_version_str());
}

sl_status sl_kafka_properties_validate(sl_strings properties, const sl_kafka_setting *reserved,
                                       sl_error *err) {
    for (size_t i = 0; i < properties.count; i++) {
        sl_kafka_property pair;
        if (!sl_kafka_property_split(properties.items[i], &pair))
            return sl_fail(err, SL_FATAL, "item %zu is not of the form name=value", i + 1);
        SL_TRY(validate(pair, reserved, err));
    }
    return SL_OK;
}

void sl_kafka_properties_apply(rd_kafka_conf_t *conf, sl_strings properties) {
    for (size_t i = 0; i < properties.count; i++) {
        sl_kafka_property pair;
        bool is_valid = sl_kafka_property_split(properties.items[i], &pair) &&
                        apply(conf, pair) == RD_KAFKA_CONF_OK;
        SL_ASSERT(is_valid);
    }
}

void sl_kafka_settings_apply(rd_kafka_conf_t *conf, const sl_kafka_setting *settings) {
    for (; settings->name != NULL; settings++) {
        rd_kafka_conf_res_t result =
            apply(conf, (sl_kafka_property){sl_text(settings->name), settings->value});
        SL_ASSERT(result == RD_KAFKA_CONF_OK);
    }
}

static bool suggests_a_secret(sl_bytes name) {
    return memmem(name.data, name.size, "password", strlen("password")) != NULL ||
           memmem(name.data, name.size, "secret", strlen("secret")) != NULL;
}

/* The size of the longest value to hide that the text starts with, or 0. */
static size_t hidden_prefix(sl_strings properties, const char *text) {
    size_t longest = 0;
    for (size_t i = 0; i < properties.count; i++) {
        sl_kafka_property pair;
        if (!sl_kafka_property_split(properties.items[i], &pair))
            continue;
        size_t size = strlen(pair.value);
        if ((size >= MIN_HIDDEN_BYTES || suggests_a_secret(pair.name)) &&
            strncmp(text, pair.value, size) == 0)
            longest = SL_MAX(longest, size);
    }
    return longest;
}

void sl_kafka_properties_hide(sl_strings properties, const char *text, char *out, size_t out_size) {
    size_t size = 0;
    while (*text != '\0') {
        size_t hidden = hidden_prefix(properties, text);
        sl_bytes shown = hidden > 0 ? SL_LITERAL("[hidden]") : (sl_bytes){text, 1};
        if (size + shown.size >= out_size)
            break;
        memcpy(out + size, shown.data, shown.size);
        size += shown.size;
        text += SL_MAX(hidden, 1);
    }
    out[size] = '\0';
}
