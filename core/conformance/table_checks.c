/* The checks that open no sink. */
#include <dlfcn.h>

#include "config/config.h"
#include "conformance/child.h"
#include "conformance/plugin_under_test.h"
#include "conformance/suite.h"
#include "encode/format.h"
#include "engine/sink/host.h"

typedef sl_status plugin_job(const sl_suite *suite, sl_plugin_under_test *tested, sl_error *err);

typedef struct child_job {
    plugin_job *run;
    const sl_suite *suite;
} child_job;

static sl_status load_and_run(void *argument, sl_error *err) {
    const child_job *job = argument;
    SL_AUTO(sl_plugin_under_test_free) sl_plugin_under_test tested = {0};
    SL_TRY(sl_plugin_under_test_load(&tested, job->suite->setup.path, err));
    return job->run(job->suite, &tested, err);
}

static sl_status run_in_child(plugin_job *job, const sl_suite *suite, sl_error *err) {
    return sl_child_run(load_and_run, &(child_job){job, suite}, suite->setup.timeout_ms, err);
}

static sl_status read_table(const sl_suite *suite, sl_plugin_under_test *tested, sl_error *err) {
    const sl_sink_plugin *plugin = &tested->plugin->table;
    if (plugin->summary != NULL && strchr(plugin->summary, '\n') != NULL)
        return sl_fail(err, SL_FATAL, "its summary must be one line");
    suite->facts->has_validate = plugin->validate != NULL;
    suite->facts->has_wants_rows = plugin->wants_rows != NULL;
    suite->facts->has_check = plugin->check != NULL;
    suite->facts->has_read_back = plugin->read_back != NULL;
    return SL_OK;
}

/* It needs a process of its own, since a plugin may count on getting one host. */
static sl_status offer_older_host(void *argument, sl_error *err) {
    const sl_suite *suite = argument;
    static sl_host older;
    memcpy(&older, &sl_host_table, offsetof(sl_host, table_schema));
    older.size = offsetof(sl_host, table_schema);
    sl_child_enter("loading by an older host");
    void *library = dlopen(suite->setup.path, RTLD_NOW | RTLD_LOCAL);
    sl_plugin_entry *entry =
        library != NULL ? (sl_plugin_entry *)dlsym(library, "sl_sink_entry") : NULL;
    bool accepts = entry != NULL && entry(&older) != NULL;
    sl_child_leave();
    if (accepts)
        return sl_fail(err, SL_FATAL,
                       "it has wants_rows, and accepts an older host, which would give it no typed "
                       "rows; return NULL from sl_sink_entry if host->size < sizeof *host");
    return SL_OK;
}

static sl_status check_abi(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_buffer_printf(&outcome->remark, "version %u", SL_SINK_ABI_MAJOR);
    SL_TRY(run_in_child(read_table, suite, err));
    if (!suite->facts->has_wants_rows)
        return SL_OK;
    return sl_child_run(offer_older_host, suite, suite->setup.timeout_ms, err);
}

/* The option table, beyond what the loader needs to use it safely -------------------------------*/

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
    if (sl_option_find(sl_sink_options(), name) != NULL)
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

/* Fails at the first option that a user could not set, or that would not hold what was set. */
static sl_status read_options(const sl_suite *suite, sl_plugin_under_test *tested, sl_error *err) {
    (void)suite;
    sl_option_table table = tested->plugin->options;
    size_t config_size = tested->plugin->table.config_size;
    for (size_t i = 0; i < table.count; i++) {
        const sl_option *option = &table.options[i];
        const char *flaw = sl_option_find(table, option->name) != option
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

static sl_status check_options(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    return run_in_child(read_options, suite, err);
}

/* The user's settings ---------------------------------------------------------------------------*/

/* The complaint is the first refusal, unless some format and encoding are accepted. */
static sl_status find_formats(const sl_plugin_under_test *tested, sl_plugin_facts *facts,
                              sl_error *err) {
    bool accepts_any = false;
    int32_t count = tested->rows != SL_WANTS_ENCODED ? SL_SAMPLE_FORMAT_COUNT : SL_FORMAT_COUNT;
    for (int32_t format = 0; format < count; format++) {
        facts->has_commit_order[format] = sl_plugin_under_test_has_commit_order(tested, format);
        /* As in a worker, a sink for events is told JSON. */
        sl_encoding only_encoding = sl_sample_format(format)->setup_flags & SL_SETUP_EVENTS
                                        ? SL_ENCODING_JSON
                                        : tested->encoding;
        for (sl_encoding encoding = SL_ENCODING_AVRO; encoding <= SL_ENCODING_JSON; encoding++) {
            if ((tested->format >= 0 && tested->format != format) ||
                (only_encoding >= 0 && only_encoding != encoding))
                continue;
            sl_error answer;
            SL_TRY(sl_plugin_under_test_validate(tested, format, encoding, &answer, err));
            facts->accepts[format][encoding] = answer.status == SL_OK;
            accepts_any |= answer.status == SL_OK;
            if (facts->complaint.status == SL_OK)
                facts->complaint = answer;
        }
    }
    if (accepts_any)
        facts->complaint.status = SL_OK;
    return SL_OK;
}

static sl_status apply_settings(const sl_suite *suite, sl_plugin_under_test *tested,
                                sl_error *err) {
    sl_plugin_facts *facts = suite->facts;
    if (sl_plugin_under_test_configure(tested, suite->setup.settings, suite->directory,
                                       &facts->complaint) == SL_OK)
        SL_TRY(find_formats(tested, facts, err));
    if (facts->complaint.status != SL_OK)
        return sl_fail(err, SL_FATAL, "%s", facts->complaint.message);
    facts->has_scratch_path = tested->has_scratch_path;
    facts->rows = tested->rows;
    if (facts->rows < SL_WANTS_ENCODED || facts->rows > SL_WANTS_NEW_ROWS)
        return sl_fail(err, SL_FATAL, "wants_rows returned %d, which is not an sl_row_request",
                       facts->rows);
    facts->is_mirror = facts->rows != SL_WANTS_ENCODED &&
                       sl_plugin_under_test_traits(tested, tested->format, tested->encoding) &
                           SL_SINK_MIRRORS_TABLES;

    const sl_sink_plugin *plugin = &tested->plugin->table;
    sl_child_enter("delivery");
    facts->delivery =
        plugin->delivery != NULL ? plugin->delivery(tested->config) : SL_AT_LEAST_ONCE;
    sl_child_leave();
    if (facts->delivery < SL_AT_LEAST_ONCE || facts->delivery > SL_TRANSACTIONAL)
        return sl_fail(err, SL_FATAL, "delivery returned %d, which is not an sl_delivery",
                       facts->delivery);
    if (facts->delivery == SL_STAGED && plugin->publish == NULL)
        return sl_fail(err, SL_FATAL, "it is SL_STAGED, and has no publish");
    return SL_OK;
}

static sl_status check_settings(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    static const char *const deliveries[] = {[SL_AT_LEAST_ONCE] = "at least once",
                                             [SL_STAGED] = "exactly once, staged",
                                             [SL_TRANSACTIONAL] = "exactly once, transactional"};
    SL_TRY(run_in_child(apply_settings, suite, err));
    sl_buffer_printf(&outcome->remark, "it promises %s", deliveries[suite->facts->delivery]);
    if (suite->facts->rows != SL_WANTS_ENCODED)
        sl_buffer_printf(&outcome->remark, "; it takes typed rows, and keeps %s",
                         suite->facts->is_mirror ? "the latest of each" : "every change");
    return SL_OK;
}

/* Odd values. No sink is opened with them, since one might name a file or a server by chance. */

#define SECRET "not-to-be-shown"

enum { LONG_VALUE_BYTES = 5000 };

static sl_status try_value(const sl_suite *suite, sl_plugin_under_test *tested,
                           const sl_option *option, const char *value, sl_error *err) {
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    SL_FOR_EACH (setting, &suite->setup.settings->all)
        if (strcmp(setting->name, option->name) != 0)
            sl_settings_set(&settings, setting->name, setting->values.items[0]);
    sl_settings_set(&settings, option->name, value);

    sl_error answer;
    if (sl_plugin_under_test_configure(tested, &settings, suite->directory, &answer) != SL_OK)
        return SL_OK; /* The plugin would never see it. */
    if (tested->rows != suite->facts->rows)
        return SL_OK; /* The suite knows of no format that it would take. */
    int32_t format;
    sl_encoding encoding = -1;
    SL_ASSERT(sl_suite_choose_format(suite, SL_ANY_FORMAT, &format, &encoding));
    if (sl_plugin_under_test_validate(tested, format, encoding, &answer, err) != SL_OK)
        return sl_wrap(err, "with %s = \"%.20s\"", option->name, value != NULL ? value : "");
    if (answer.status != SL_OK && option->flags & SL_OPTION_SECRET &&
        strstr(answer.message, SECRET) != NULL)
        return sl_fail(err, SL_FATAL, "validate shows the value of %s, which is a secret",
                       option->name);
    return SL_OK;
}

static sl_status try_values(const sl_suite *suite, sl_plugin_under_test *tested, sl_error *err) {
    char long_value[LONG_VALUE_BYTES + 1] = {0};
    memset(long_value, 'x', LONG_VALUE_BYTES);

    for (size_t i = 0; i < tested->plugin->options.count; i++) {
        const sl_option *option = &tested->plugin->options.options[i];
        /* NULL leaves the option out. */
        const char *values[] = {NULL,        "",         "0",        "-1",   "=",
                                "%s%s%s%n",  "é\n{",     long_value, SECRET, ("name=" SECRET),
                                option->min, option->max};
        for (size_t j = 0; j < SL_COUNT(values); j++)
            SL_TRY(try_value(suite, tested, option, values[j], err));
        for (size_t j = 0; option->choices != NULL && option->choices[j] != NULL; j++)
            SL_TRY(try_value(suite, tested, option, option->choices[j], err));
    }
    return SL_OK;
}

sl_status sl_check_bad_settings(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    if (!suite->facts->has_validate)
        return sl_outcome_skip(outcome, "it has no validate");
    return run_in_child(try_values, suite, err);
}

const sl_check sl_table_checks[] = {
    {"abi", check_abi}, {"options", check_options}, {"settings", check_settings}, {0}};
