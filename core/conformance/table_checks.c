/* The checks that open no sink. */
#include "conformance/child.h"
#include "conformance/option_rules.h"
#include "conformance/plugin_under_test.h"
#include "conformance/suite.h"

static sl_status load(void *argument, sl_error *err) {
    const sl_suite *suite = argument;
    SL_AUTO(sl_subject_free) sl_subject subject = {0};
    SL_TRY(sl_subject_load(&subject, suite->setup.path, err));
    const sl_sink_plugin *plugin = &subject.plugin->table;
    if (plugin->summary != NULL && strchr(plugin->summary, '\n') != NULL)
        return sl_fail(err, SL_FATAL, "its summary must be one line");
    suite->traits->has_validate = plugin->validate != NULL;
    suite->traits->has_check = plugin->check != NULL;
    suite->traits->has_read_back = plugin->read_back != NULL;
    return SL_OK;
}

static sl_status check_abi(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_buffer_printf(&outcome->remark, "version %u", SL_SINK_ABI_MAJOR);
    return sl_child_run(load, suite, suite->setup.timeout_ms, err);
}

static sl_status read_options(void *argument, sl_error *err) {
    const sl_suite *suite = argument;
    SL_AUTO(sl_subject_free) sl_subject subject = {0};
    SL_TRY(sl_subject_load(&subject, suite->setup.path, err));
    return sl_option_rules_check(subject.plugin->options, subject.plugin->table.config_size, err);
}

static sl_status check_options(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    return sl_child_run(read_options, suite, suite->setup.timeout_ms, err);
}

/* The complaint is the first refusal, unless some style is accepted. */
static sl_status find_styles(const sl_subject *subject, sl_traits *traits, sl_error *err) {
    bool accepts_any = false;
    for (int32_t format = 0; format < SL_SUITE_FORMATS; format++) {
        for (sl_encoding encoding = SL_ENCODING_AVRO; encoding <= SL_ENCODING_JSON; encoding++) {
            if ((subject->format >= 0 && subject->format != format) ||
                (subject->encoding >= 0 && subject->encoding != encoding))
                continue;
            sl_error answer;
            SL_TRY(sl_subject_validate(subject, format, encoding, &answer, err));
            traits->accepts[format][encoding] = answer.status == SL_OK;
            accepts_any |= answer.status == SL_OK;
            if (traits->complaint.status == SL_OK)
                traits->complaint = answer;
        }
    }
    if (accepts_any)
        traits->complaint.status = SL_OK;
    return SL_OK;
}

static sl_status apply_settings(void *argument, sl_error *err) {
    const sl_suite *suite = argument;
    sl_traits *traits = suite->traits;
    SL_AUTO(sl_subject_free) sl_subject subject = {0};
    SL_TRY(sl_subject_load(&subject, suite->setup.path, err));
    if (sl_subject_configure(&subject, suite->setup.settings, suite->directory,
                             &traits->complaint) == SL_OK)
        SL_TRY(find_styles(&subject, traits, err));
    if (traits->complaint.status != SL_OK)
        return sl_fail(err, SL_FATAL, "%s", traits->complaint.message);
    traits->has_scratch_path = subject.has_scratch_path;

    const sl_sink_plugin *plugin = &subject.plugin->table;
    sl_child_enter("delivery");
    traits->delivery =
        plugin->delivery != NULL ? plugin->delivery(subject.config) : SL_AT_LEAST_ONCE;
    sl_child_leave();
    if (traits->delivery < SL_AT_LEAST_ONCE || traits->delivery > SL_TRANSACTIONAL)
        return sl_fail(err, SL_FATAL, "delivery returned %d, which is not an sl_delivery",
                       traits->delivery);
    if (traits->delivery == SL_STAGED && plugin->publish == NULL)
        return sl_fail(err, SL_FATAL, "it is SL_STAGED, and has no publish");
    return SL_OK;
}

static sl_status check_settings(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    static const char *const deliveries[] = {[SL_AT_LEAST_ONCE] = "at least once",
                                             [SL_STAGED] = "exactly once, staged",
                                             [SL_TRANSACTIONAL] = "exactly once, transactional"};
    SL_TRY(sl_child_run(apply_settings, suite, suite->setup.timeout_ms, err));
    sl_buffer_printf(&outcome->remark, "it promises %s", deliveries[suite->traits->delivery]);
    return SL_OK;
}

const sl_check sl_table_checks[] = {
    {"abi", check_abi}, {"options", check_options}, {"settings", check_settings}, {0}};
