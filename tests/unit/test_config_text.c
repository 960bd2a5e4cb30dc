/* What libconfig gets wrong or refuses on its own must come out right, or as a clear error. */
#include <libconfig.h>
#include <sys/mman.h>

#include "base/os/file.h"
#include "config/file_lexer.h"
#include "config/spec.h"
#include "support.h"

static void describe(sl_buffer *out, const config_setting_t *setting) {
    if (config_setting_name(setting) != NULL)
        sl_buffer_printf(out, "%s@%d", config_setting_name(setting),
                         config_setting_source_line(setting));
    if (!config_setting_is_aggregate(setting)) {
        sl_buffer_printf(out, "<%s>", config_setting_get_string(setting));
        return;
    }
    sl_buffer_add_char(out, '(');
    for (int i = 0; i < config_setting_length(setting); i++)
        describe(out, config_setting_get_elem(setting, (unsigned)i));
    sl_buffer_add_char(out, ')');
}

static sl_error err;
static int line;

static sl_status prepare(const char *text, sl_buffer *out) {
    SL_AUTO_FREE char *quoted = with_double_quotes(text);
    return sl_file_lexer_prepare(quoted, out, &line, &err);
}

TEST(libconfig_reads_prepared_text_as_it_was_meant) {
    const char *const cases[][2] = {
        {"a = 4294967297; b = 3000000000", "(a@1<4294967297>b@1<3000000000>)"},
        {"a = 99999999999999999999L; b = [1, 2L]", "(a@1<99999999999999999999>b@1(<1><2>))"},
        {"a = ['x', 'y', ]; b = ({c = 1,}, /* z */\n);", "(a@1(<x><y>)b@1((c@1<1>)))"},
        {"a = 1; # no line end", "(a@1<1>)"},
        {"a = 10s; b = yes; c = 64 MiB // d\ne = 1.0", "(a@1<10s>b@1<yes>c@1<64 MiB>e@2<1.0>)"},
        {"a = 1 b = 2/* c */", "(a@1<1>b@1<2>)"},
        {"a = 1\r\nb = 2\rc\xC2\xA0: 3", "(a@1<1>b@2<2>c@3<3>)"},
        {"/* '\n */ a = '#/*\\\\' // '\nb = 'x' 'y'", "(a@2<#/*\\>b@3<xy>)"},
        {"a = '\\\\x00'; b = 2027-01-01T00:00:00Z", "(a@1<\\x00>b@1<2027-01-01T00:00:00Z>)"},
        {"a = '\\bx\\.\\t\\x41\\\\b'", "(a@1<\\bx\\.\tA\\b>)"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO(sl_buffer_free) sl_buffer text = {0};
        expect_ok(prepare(cases[i][0], &text), &err);
        config_t config;
        config_init(&config);
        require(config_read_string(&config, sl_buffer_text(&text)), "refused: %s", text.data);
        text.size = 0;
        describe(&text, config_root_setting(&config));
        config_destroy(&config);
        expect_bytes(sl_buffer_bytes(&text), cases[i][1]);
    }
}

TEST(libconfig_gets_no_escape_that_its_versions_read_differently) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    expect_ok(prepare("a = '\\a\\b\\v\\n'", &text), &err);
    assert_non_null(strstr(sl_buffer_text(&text), "\"\\\\a\\\\b\\\\v\\n\""));
}

TEST(what_libconfig_would_drop_or_join_is_refused_at_its_line) {
    const char *const cases[][2] = {
        {"/* open\nb = 2;", "comment is never closed"},
        {"' b = 2;\n", "quote is out of place"},
        {"'b' = 2;", "write names without them"},
        {"b = 'x;\nc = 'y';\n", "closing quote seems to be missing"},
        {"b = ['x' 'y'];", "comma is missing"},
        {"b = ({} {});", "comma is missing"},
        {"b = 'x\\x00y';", "cannot hold"},
        {"b = 'x\\X00y';", "cannot hold"},
        {"b = '\xE9';", "not UTF-8"},
        {"b = \xE2\x80\x9Cx\xE2\x80\x9D;", "plain double quotes"},
        {"b = {\nc = 1;\n", "never closed; a } is missing"},
        {"b = [1);", "expected ]"},
        {"}", "closes nothing"},
        {"@include '.'", "@include is not supported"},
        {"b = ((((((((((((((((((((((((((((((((((((((((", "nested more than"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO_FREE char *text = sl_format("a = 1;\n%s", cases[i][0]);
        SL_AUTO(sl_buffer_free) sl_buffer out = {0};
        expect_fatal(prepare(text, &out), &err, cases[i][1]);
        assert_int_equal(line, 2);
    }
}

static sl_status read_as_file(sl_bytes text) {
    SL_AUTO(sl_fd_close) int fd = memfd_create("config", 0);
    expect_ok(sl_write_all(fd, text, "config", &err), &err);
    SL_AUTO_FREE char *path = sl_format("/proc/self/fd/%d", fd);
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    return sl_config_spec_read(path, &spec, &err);
}

TEST(a_byte_order_mark_is_skipped) {
    expect_ok(read_as_file(SL_LITERAL("\xEF\xBB\xBF worker = {};")), &err);
}

TEST(a_file_in_utf16_is_refused) {
    expect_fatal(read_as_file(SL_LITERAL("a\0=\0")), &err, "UTF-16");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libconfig_reads_prepared_text_as_it_was_meant),
        cmocka_unit_test(libconfig_gets_no_escape_that_its_versions_read_differently),
        cmocka_unit_test(what_libconfig_would_drop_or_join_is_refused_at_its_line),
        cmocka_unit_test(a_byte_order_mark_is_skipped),
        cmocka_unit_test(a_file_in_utf16_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
