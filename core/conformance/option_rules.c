#include "conformance/option_rules.h"

#include "config/config.h"

static bool has_option(sl_option_table table, const char *name) {
    for (size_t i = 0; i < table.count; i++)
        if (strcmp(table.options[i].name, name) == 0)
            return true;
    return false;
}

static bool sounds_secret(const sl_option *option) {
    const char *underscore = strrchr(option->name, '_');
    const char *word = underscore != NULL ? underscore + 1 : option->name;
    return option->type == SL_OPTION_STRING &&
           (strcmp(word, "password") == 0 || strcmp(word, "secret") == 0 ||
            strcmp(word, "token") == 0);
}

static bool is_number(sl_option_type type) {
    return type == SL_OPTION_INTEGER || type == SL_OPTION_BYTES || type == SL_OPTION_DURATION;
}

/* NULL if it has none. */
static const char *flaw_of(const sl_option *option) {
    const char *name = option->name;
    if (*name < 'a' || *name > 'z' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return "write the name as a small letter, then small letters, digits and underscores";
    if (has_option(sl_sink_options(), name))
        return "every sink has a setting of this name; choose another";
    if (*option->help == '\0')
        return "it has no help text";
    if (option->offset % SL_MIN(sl_option_member_size(option->type), sizeof(void *)) != 0)
        return "its offset is not that of a member of its type";
    if (option->flags & SL_OPTION_REQUIRED && option->fallback != NULL)
        return "it is required, so its fallback would never be used";
    if (option->flags & SL_OPTION_PAIRS && option->type != SL_OPTION_LIST)
        return "SL_OPTION_PAIRS is for lists";
    if ((option->min != NULL || option->max != NULL) && !is_number(option->type))
        return "min and max are for numbers, sizes and durations";
    if (sounds_secret(option) && !(option->flags & SL_OPTION_SECRET))
        return "it would be shown in messages and replies; give it SL_OPTION_SECRET";
    return NULL;
}

static sl_status check_value(const sl_option *option, size_t config_size, const char *role,
                             const char *text, sl_error *err) {
    if (text == NULL)
        return SL_OK;
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    SL_AUTO_FREE void *config = sl_alloc(config_size);
    sl_settings_set(&settings, option->name, text);
    if (sl_option_bind(option, config, &settings, &memory, err) != SL_OK)
        return sl_wrap(err, "a %s that could not be set", role);
    return SL_OK;
}

static bool ends_before(const sl_option *a, const sl_option *b) {
    return a->offset + sl_option_member_size(a->type) <= b->offset;
}

sl_status sl_option_rules_check(sl_option_table table, size_t config_size, sl_error *err) {
    for (size_t i = 0; i < table.count; i++) {
        const sl_option *option = &table.options[i];
        const char *flaw = has_option((sl_option_table){table.options, i}, option->name)
                               ? "two options have this name"
                               : flaw_of(option);
        if (flaw != NULL)
            return sl_fail(err, SL_FATAL, "%s: %s", option->name, flaw);
        for (const sl_option *earlier = table.options; earlier < option; earlier++)
            if (!ends_before(earlier, option) && !ends_before(option, earlier))
                return sl_fail(err, SL_FATAL,
                               "%s: its member overlaps that of %s; check their offsets and types",
                               option->name, earlier->name);
        SL_TRY(check_value(option, config_size, "min", option->min, err));
        SL_TRY(check_value(option, config_size, "max", option->max, err));
        SL_TRY(check_value(option, config_size, "fallback", option->fallback, err));
    }
    return SL_OK;
}
