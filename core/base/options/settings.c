#include "base/options/settings.h"

sl_setting *sl_settings_add(sl_settings *settings, const char *name, int line) {
    sl_setting *setting = SL_PUSH(&settings->all);
    *setting = (sl_setting){.name = sl_strdup(name), .line = line};
    return setting;
}

void sl_settings_set(sl_settings *settings, const char *name, const char *value) {
    if (value != NULL)
        sl_string_list_add(&sl_settings_add(settings, name, settings->line)->values,
                           sl_text(value));
}

const sl_setting *sl_settings_find(const sl_settings *settings, const char *name) {
    for (size_t i = 0; i < settings->all.count; i++)
        if (strcmp(settings->all.items[i].name, name) == 0)
            return &settings->all.items[i];
    return NULL;
}

sl_settings sl_settings_copy(const sl_settings *settings) {
    sl_settings copy = {.file = settings->file, .line = settings->line, .policy = settings->policy};
    SL_FOR_EACH (setting, &settings->all) {
        sl_setting *added = sl_settings_add(&copy, setting->name, setting->line);
        added->values = sl_string_list_copy(&setting->values);
        added->is_list = setting->is_list;
    }
    return copy;
}

void sl_settings_free(sl_settings *settings) {
    for (size_t i = 0; i < settings->all.count; i++) {
        free(settings->all.items[i].name);
        sl_string_list_free(&settings->all.items[i].values);
    }
    free(settings->all.items);
    *settings = (sl_settings){0};
}

sl_status sl_settings_locate(const sl_settings *settings, const char *context, sl_error *err) {
    SL_AUTO_FREE char *name = sl_bytes_dup((sl_bytes){err->message, strcspn(err->message, ":")});
    const sl_setting *setting = sl_settings_find(settings, name);
    err->status = SL_FATAL;
    if (context != NULL)
        sl_wrap(err, "%s", context);
    if (settings->file != NULL)
        sl_wrap(err, "%s:%d", settings->file, setting != NULL ? setting->line : settings->line);
    return SL_FATAL;
}
