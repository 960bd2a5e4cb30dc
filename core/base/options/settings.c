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

void sl_settings_replace(sl_settings *settings, const char *name, const char *value) {
    SL_FOR_EACH (setting, &settings->all) {
        if (strcmp(setting->name, name) == 0) {
            sl_string_list_free(&setting->values);
            sl_string_list_add(&setting->values, sl_text(value));
            return;
        }
    }
    sl_settings_set(settings, name, value);
}

const sl_setting *sl_settings_find(const sl_settings *settings, const char *name) {
    for (size_t i = 0; i < settings->all.count; i++)
        if (strcmp(settings->all.items[i].name, name) == 0)
            return &settings->all.items[i];
    return NULL;
}

sl_setting *sl_settings_add_copy(sl_settings *settings, const char *name,
                                 const sl_setting *original) {
    sl_setting *copy = SL_PUSH(&settings->all);
    *copy = *original;
    copy->name = sl_strdup(name);
    copy->values = sl_string_list_copy(&original->values);
    return copy;
}

sl_settings sl_settings_copy(const sl_settings *settings) {
    sl_settings copy = {.file = settings->file, .line = settings->line, .policy = settings->policy};
    SL_FOR_EACH (setting, &settings->all)
        sl_settings_add_copy(&copy, setting->name, setting);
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

sl_status sl_settings_locate(const sl_settings *settings, const char *setting, const char *context,
                             sl_error *err) {
    const sl_setting *found = sl_settings_find(settings, setting);
    err->status = SL_FATAL;
    if (context != NULL)
        sl_wrap(err, "%s", context);
    if (settings->file != NULL)
        sl_wrap(err, "%s:%d", settings->file, found != NULL ? found->line : settings->line);
    return SL_FATAL;
}

sl_status sl_setting_error_format(const sl_setting_error *problem, sl_error *err) {
    *err = problem->reason;
    return *problem->setting != '\0' ? sl_wrap(err, "%s", problem->setting)
                                     : sl_failure(err->status);
}
