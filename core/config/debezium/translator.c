#include "config/debezium/translator.h"

#include <stdio.h>
#include <strings.h>

#include "base/text/suggest.h"
#include "config/cluster_rules.h"
#include "config/connect_properties.h"

SL_PRINTF(2, 0)
static const char *keep_formatted(sl_translator *self, const char *format, va_list arguments) {
    char *text;
    int size = vasprintf(&text, format, arguments);
    SL_ASSERT(size >= 0);
    return *SL_PUSH(&self->texts) = text;
}

const char *sl_translator_format(sl_translator *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_formatted(self, format, arguments);
    va_end(arguments);
    return text;
}

void sl_translator_refuse(sl_translator *self, const char *property, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = keep_formatted(self, format, arguments);
    va_end(arguments);
    if (json_object_get(self->result.refusals, property) == NULL)
        json_object_set_new(self->result.refusals, property, sl_json_text(reason));
}

/* To Connect, ${...} without a colon is no reference, but a replacement's ${name}, say. */
static char *respell_references(sl_bytes value) {
    SL_AUTO_FREE char *text = sl_bytes_dup(value);
    sl_buffer out = {0};
    for (const char *at = text; *at != '\0'; at++) {
        if (strncmp(at, "${", 2) == 0 && at[2 + strcspn(at + 2, ":}$")] != ':')
            sl_buffer_add_char(&out, '$');
        sl_buffer_add_char(&out, *at);
    }
    return sl_buffer_text(&out);
}

const char *sl_translator_take(sl_translator *self, const char *property) {
    const char *value = sl_flat_get(self->properties, property);
    if (value == NULL)
        return NULL;
    json_object_del(self->unread, property);
    return *SL_PUSH(&self->texts) = respell_references(sl_bytes_trim(sl_text(value)));
}

void sl_translator_pass_over(sl_translator *self, const char *property) {
    const char *value = sl_flat_get(self->properties, property);
    if (value == NULL)
        return;
    json_object_del(self->unread, property);
    sl_error err;
    if (self->setup.is_shared && sl_cluster_check_pair(property, value, &err) != SL_OK)
        sl_translator_refuse(self, property, "%s", err.message);
    else
        sl_string_list_add(&self->result.idle, sl_text(property));
}

const char *sl_translator_require(sl_translator *self, const char *property) {
    const char *value = sl_translator_take(self, property);
    if (value == NULL)
        sl_translator_refuse(self, property, "missing, and required");
    return value;
}

size_t sl_translator_choose(sl_translator *self, const char *property, const char *const *choices,
                            size_t fallback) {
    const char *value = sl_translator_take(self, property);
    if (value == NULL)
        return fallback;
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = value};
    for (size_t i = 0; choices[i] != NULL; i++) {
        if (strcasecmp(value, choices[i]) == 0)
            return i;
        sl_suggestion_offer(&suggestion, choices[i]);
    }
    sl_translator_refuse(self, property, "this value is not supported; %s",
                         sl_suggestion_hint(&suggestion));
    return fallback;
}

bool sl_translator_flag(sl_translator *self, const char *property, bool fallback) {
    static const char *const words[] = {"false", "true", NULL};
    return sl_translator_choose(self, property, words, fallback) == 1;
}

void sl_translator_put(sl_translator *self, const char *key, const char *value,
                       const char *property) {
    if (value == NULL)
        return;
    json_object_set_new(self->result.flat, key, sl_json_text(value));
    json_object_set_new(self->result.origins, key, sl_json_text(property));
}

void sl_translator_append(sl_translator *self, const char *key, const char *item,
                          const char *property) {
    if (json_object_get(self->result.flat, key) == NULL)
        json_object_set_new(self->result.flat, key, json_array());
    json_array_append_new(json_object_get(self->result.flat, key), sl_json_text(item));
    json_object_set_new(self->result.origins, key, sl_json_text(property));
}
