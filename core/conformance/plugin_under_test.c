#include "conformance/plugin_under_test.h"

#include "config/config.h"
#include "conformance/child.h"
#include "conformance/sample_records.h"
#include "engine/sink/host.h"

static const char *const orders[] = {[SL_ORDER_ROW] = "row", [SL_ORDER_COMMIT] = "commit", NULL};

/* Of the settings that every sink has, those that a plugin can see. */
static const sl_option format_options[] = {
    {.name = "format",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(sl_plugin_under_test, format),
     .choices = sl_format_names},
    {.name = "encoding",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(sl_plugin_under_test, encoding),
     .choices = sl_encoding_choices},
    {.name = "order",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(sl_plugin_under_test, order),
     .choices = orders},
};

sl_status sl_plugin_under_test_load(sl_plugin_under_test *tested, const char *path, sl_error *err) {
    const char *slash = strrchr(path, '/');
    SL_AUTO_FREE char *directory = sl_bytes_dup((sl_bytes){path, (size_t)(slash - path)});
    SL_AUTO_FREE char *type = sl_bytes_dup((sl_bytes){slash + 1, strlen(slash) - strlen("/.so")});
    tested->plugins.host = &sl_host_table;
    tested->plugins.search_path = (sl_strings){(const char *const *)&directory, 1};
    sl_child_enter("loading");
    sl_status status = sl_plugins_get(&tested->plugins, type, &tested->plugin, err);
    sl_child_leave();
    tested->plugins.search_path = (sl_strings){0};
    return status;
}

static void set_expanded(sl_settings *settings, const char *name, const char *value,
                         const char *scratch) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    for (const char *found; (found = strstr(value, SL_SCRATCH_PLACEHOLDER)) != NULL;
         value = found + strlen(SL_SCRATCH_PLACEHOLDER))
        sl_buffer_printf(&text, "%.*s%s", (int)(found - value), value, scratch);
    sl_buffer_add(&text, sl_text(value));
    sl_settings_set(settings, name, sl_buffer_text(&text));
}

static sl_status take_row_request(sl_plugin_under_test *tested, sl_error *err) {
    const sl_sink_plugin *plugin = &tested->plugin->table;
    sl_child_enter("wants_rows");
    tested->rows =
        plugin->wants_rows != NULL ? plugin->wants_rows(tested->config) : SL_WANTS_ENCODED;
    sl_child_leave();
    if (tested->rows == SL_WANTS_ENCODED)
        return SL_OK;
    if (tested->format >= 0 || tested->encoding >= 0)
        return sl_fail(err, SL_FATAL, "%s: a %s sink takes typed rows, and so has none; remove it",
                       tested->format >= 0 ? "format" : "encoding", plugin->name);
    tested->format = SL_SAMPLE_TYPED_ROWS;
    tested->encoding = SL_ENCODING_AVRO;
    return SL_OK;
}

sl_status sl_plugin_under_test_configure(sl_plugin_under_test *tested, const sl_settings *settings,
                                         const char *scratch, sl_error *err) {
    SL_AUTO(sl_settings_free) sl_settings complete = {0};
    SL_FOR_EACH (setting, &settings->all)
        set_expanded(&complete, setting->name, setting->values.items[0], scratch);

    sl_option_table options = tested->plugin->options;
    for (size_t i = 0; i < options.count; i++) {
        const sl_option *option = &options.options[i];
        if (option->type != SL_OPTION_PATH || !(option->flags & SL_OPTION_REQUIRED) ||
            sl_settings_find(settings, option->name) != NULL)
            continue;
        SL_AUTO_FREE char *path = sl_format("%s/%s", scratch, option->name);
        sl_settings_set(&complete, option->name, path);
        tested->has_scratch_path = true;
    }
    tested->config = *SL_PUSH(&tested->memory) = sl_alloc(tested->plugin->table.config_size);
    sl_binding bindings[] = {{SL_OPTION_TABLE(format_options), tested}, {options, tested->config}};
    SL_TRY(sl_options_bind(bindings, SL_COUNT(bindings), &complete, &tested->memory, err));
    tested->wants_parquet = tested->encoding == SL_CHOICE_PARQUET;
    if (tested->wants_parquet)
        tested->encoding = SL_ENCODING_AVRO;
    return take_row_request(tested, err);
}

void sl_plugin_under_test_free(sl_plugin_under_test *tested) {
    sl_option_memory_free(&tested->memory);
    sl_plugins_free(&tested->plugins);
}

bool sl_plugin_under_test_has_commit_order(const sl_plugin_under_test *tested, int32_t format) {
    return tested->order != SL_ORDER_UNCHOSEN
               ? tested->order == SL_ORDER_COMMIT
               : sl_sample_format(format)->setup_flags & SL_SETUP_EVENTS;
}

sl_setup sl_plugin_under_test_setup(const sl_plugin_under_test *tested, const char *connector,
                                    int32_t format, sl_encoding encoding) {
    uint64_t order =
        sl_plugin_under_test_has_commit_order(tested, format) ? SL_SETUP_COMMIT_ORDER : 0;
    return (sl_setup){.size = sizeof(sl_setup),
                      .config = tested->config,
                      .encoding = encoding,
                      .worker = "plugin-test",
                      .connector = connector,
                      .sink = tested->plugin->table.name,
                      .source = "plugin-test",
                      .task_count = 1,
                      .flags = sl_sample_format(format)->setup_flags | order |
                               (tested->wants_parquet ? SL_SETUP_PARQUET : 0),
                      .format = sl_sample_format(format)->name};
}

sl_status sl_plugin_under_test_answer(const char *call, sl_status status, sl_error *answer,
                                      sl_error *err) {
    answer->status = status;
    answer->message[sizeof answer->message - 1] = '\0';
    if (status != SL_OK && status != SL_RETRY && status != SL_FATAL)
        return sl_fail(err, SL_FATAL, "%s returned %d, which is not an sl_status", call, status);
    if (status != SL_OK && answer->message[0] == '\0')
        return sl_fail(err, SL_FATAL, "%s failed and gave no reason; return host->fail(err, ...)",
                       call);
    return SL_OK;
}

sl_sink_traits sl_plugin_under_test_traits(const sl_plugin_under_test *tested, int32_t format,
                                           sl_encoding encoding) {
    const sl_sink_plugin *plugin = &tested->plugin->table;
    sl_setup setup = sl_plugin_under_test_setup(tested, "plugin-test", format, encoding);
    sl_child_enter("traits");
    sl_sink_traits traits = plugin->traits != NULL ? plugin->traits(&setup) : 0;
    sl_child_leave();
    return traits;
}

static sl_status fit_parquet(int32_t format, sl_sink_traits traits, sl_error *answer) {
    if (!(traits & SL_SINK_WRITES_PARQUET))
        return sl_fail(
            answer, SL_FATAL,
            "encoding: \"parquet\" needs a plugin with the trait SL_SINK_WRITES_PARQUET; "
            "choose another");
    if (!(sl_sample_format(format)->shared_options & SL_TAKES_PARQUET))
        return sl_fail(answer, SL_FATAL,
                       "encoding: \"parquet\" needs the format \"mutation\" or \"chronon\"");
    return SL_OK;
}

static sl_status fit_events(const sl_plugin_under_test *tested, const sl_setup *setup,
                            sl_sink_traits traits, sl_error *answer) {
    if (!(traits & SL_SINK_ROUTES_EVENTS))
        return sl_fail(
            answer, SL_FATAL,
            "format: \"%s\" needs a plugin with the trait SL_SINK_ROUTES_EVENTS; choose another",
            setup->format);
    if (tested->encoding >= 0)
        return sl_fail(answer, SL_FATAL,
                       "encoding: the format \"%s\" sends its columns as they are; remove it",
                       setup->format);
    return SL_OK;
}

sl_status sl_plugin_under_test_validate(const sl_plugin_under_test *tested, int32_t format,
                                        sl_encoding encoding, sl_error *answer, sl_error *err) {
    const sl_sink_plugin *plugin = &tested->plugin->table;
    sl_setup setup = sl_plugin_under_test_setup(tested, "plugin-test", format, encoding);
    answer->message[0] = '\0';
    sl_child_enter("validate");
    sl_status status = plugin->validate != NULL ? plugin->validate(&setup, answer) : SL_OK;
    sl_child_leave();
    if (status == SL_OK && setup.flags & SL_SETUP_EVENTS)
        status = fit_events(tested, &setup, sl_plugin_under_test_traits(tested, format, encoding),
                            answer);
    if (status == SL_OK && tested->wants_parquet)
        status = fit_parquet(format, sl_plugin_under_test_traits(tested, format, encoding), answer);
    return sl_plugin_under_test_answer("validate", status, answer, err);
}
