/* What is done with one connector's settings before they are understood. */
#include "base/hash.h"
#include "base/options/config_provider.h"
#include "config/spec.h"

sl_connector_spec sl_connector_spec_copy(const sl_connector_spec *spec) {
    sl_connector_spec copy = {.own = sl_settings_copy(&spec->own),
                              .source = sl_settings_copy(&spec->source),
                              .defect = spec->defect != NULL ? sl_strdup(spec->defect) : NULL};
    SL_FOR_EACH (sink, &spec->sinks)
        *SL_PUSH(&copy.sinks) = sl_settings_copy(sink);
    return copy;
}

void sl_connector_spec_free(sl_connector_spec *spec) {
    sl_settings_free(&spec->own);
    sl_settings_free(&spec->source);
    SL_FOR_EACH (sink, &spec->sinks)
        sl_settings_free(sink);
    free(spec->sinks.items);
    free(spec->defect);
    *spec = (sl_connector_spec){0};
}

static void add_resolved(sl_buffer *out, const sl_settings *settings, const char *text) {
    sl_error ignored;
    size_t start = out->size;
    if (sl_provider_expand(text, settings->policy, out, &ignored) != SL_OK)
        out->size = start;
}

char *sl_connector_spec_name(const sl_connector_spec *spec) {
    const sl_setting *setting = sl_settings_find(&spec->own, "name");
    sl_buffer name = {0};
    if (setting != NULL && !setting->is_list)
        add_resolved(&name, &spec->own, setting->values.items[0]);
    return sl_buffer_text(&name);
}

uint64_t sl_settings_digest(const sl_settings *settings) {
    uint64_t sum = 0;
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_FOR_EACH (setting, &settings->all) {
        text.size = 0;
        sl_buffer_add(&text, sl_text(setting->name));
        SL_FOR_EACH (value, &setting->values) {
            sl_buffer_add_char(&text, '\0');
            add_resolved(&text, settings, *value);
        }
        sum += sl_hash(sl_buffer_bytes(&text));
    }
    /* Hashed again, so that a setting cannot move from one block to another unnoticed. */
    return sl_hash((sl_bytes){(char *)&sum, sizeof sum});
}

uint64_t sl_connector_spec_digest(const sl_connector_spec *spec) {
    uint64_t sum = sl_settings_digest(&spec->own) + sl_settings_digest(&spec->source);
    SL_FOR_EACH (sink, &spec->sinks)
        sum += sl_settings_digest(sink);
    return sum + (spec->own.policy != NULL);
}
