#include "conformance/bad_settings.h"

#include "conformance/child.h"
#include "conformance/plugin_under_test.h"

#define SECRET "not-to-be-shown"

enum { LONG_VALUE_BYTES = 5000 };

static sl_status try_value(const sl_suite *suite, sl_subject *subject, const sl_option *option,
                           const char *value, sl_error *err) {
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    SL_FOR_EACH (setting, &suite->setup.settings->all)
        if (strcmp(setting->name, option->name) != 0)
            sl_settings_set(&settings, setting->name, setting->values.items[0]);
    sl_settings_set(&settings, option->name, value);

    sl_error answer;
    if (sl_subject_configure(subject, &settings, suite->directory, &answer) != SL_OK)
        return SL_OK; /* The plugin would never see it. */
    int32_t format;
    sl_encoding encoding = -1;
    SL_ASSERT(sl_suite_choose_format_config(suite, SL_ANY_FORMAT, &format, &encoding));
    if (sl_subject_validate(subject, format, encoding, &answer, err) != SL_OK)
        return sl_wrap(err, "with %s = \"%.20s\"", option->name, value != NULL ? value : "");
    if (answer.status != SL_OK && option->flags & SL_OPTION_SECRET &&
        strstr(answer.message, SECRET) != NULL)
        return sl_fail(err, SL_FATAL, "validate shows the value of %s, which is a secret",
                       option->name);
    return SL_OK;
}

static sl_status try_values(void *argument, sl_error *err) {
    const sl_suite *suite = argument;
    SL_AUTO(sl_subject_free) sl_subject subject = {0};
    SL_TRY(sl_subject_load(&subject, suite->setup.path, err));
    char long_value[LONG_VALUE_BYTES + 1] = {0};
    memset(long_value, 'x', LONG_VALUE_BYTES);

    for (size_t i = 0; i < subject.plugin->options.count; i++) {
        const sl_option *option = &subject.plugin->options.options[i];
        /* NULL leaves the option out. */
        const char *values[] = {NULL,        "",         "0",        "-1",   "=",
                                "%s%s%s%n",  "é\n{",     long_value, SECRET, ("name=" SECRET),
                                option->min, option->max};
        for (size_t j = 0; j < SL_COUNT(values); j++)
            SL_TRY(try_value(suite, &subject, option, values[j], err));
        for (size_t j = 0; option->choices != NULL && option->choices[j] != NULL; j++)
            SL_TRY(try_value(suite, &subject, option, option->choices[j], err));
    }
    return SL_OK;
}

sl_status sl_check_bad_settings(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    if (!suite->traits->has_validate)
        return sl_outcome_skip(outcome, "it has no validate");
    return sl_child_run(try_values, suite, suite->setup.timeout_ms, err);
}
