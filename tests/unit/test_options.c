/* From what a user wrote to a config struct: properties, references, options and suggestions. */
#include "base/options/config_provider.h"
#include "base/options/java_properties.h"
#include "base/options/option.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

static sl_error err;

TEST(properties_are_read_as_java_reads_them) {
    const char *const cases[][2] = {
        {"key=a", "a"},
        {" key : a b \r\nother=c", "a b "},
        {"key a=b", "a=b"},
        {"key==a", "=a"},
        {"key", ""},
        {"key=a\nkey=b\n#key=c\n ! key=d", "b"},
        {"# comment \\\nkey=a#b", "a#b"},
        {"k\\u0065y=a\\\r\n   b\\\\\nc", "ab\\"},
        {"key=\\t\\n\\q\\uD83D\\uDE00", "\t\nq\xF0\x9F\x98\x80"},
        {"keys=a\nkey\\ =b\nother=\\\nkey=c", NULL},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        AUTO_BUFFER value = {0};
        assert_int_equal(sl_properties_find(sl_text(cases[i][0]), "key", &value),
                         cases[i][1] != NULL);
        expect_bytes(sl_buffer_bytes(&value), cases[i][1] != NULL ? cases[i][1] : "");
    }
}

static void each_provider_is_expanded_once(void **state) {
    const char *directory = *state;
    setenv("SPANLINE_TEST_VALUE", "${env:HOME}", 1);
    write_file(directory, "secrets", SL_LITERAL("a\\:b = one\n"));
    write_file(directory, "token", SL_LITERAL("two\n\r\n"));
    SL_AUTO_FREE char *text = sl_format(
        "$5 ${env:SPANLINE_TEST_VALUE} $${x} ${file:%s/secrets:a:b} ${directory:%s:token}",
        directory, directory);
    AUTO_BUFFER out = {0};
    expect_ok(sl_provider_expand(text, NULL, &out, &err), &err);
    expect_bytes(sl_buffer_bytes(&out), "$5 ${env:HOME} ${x} one two\n");
}

static void a_reference_that_gives_nothing_is_an_error_without_the_secret(void **state) {
    const char *directory = *state;
    write_file(directory, "secrets", SL_LITERAL("password=hunter2\nlatin=hunter2\xE9"));
    write_file(directory, "wide", SL_LITERAL("password=hunter2\0"));
    const char *const cases[][3] = {{"${env:", "}", "is not set"},
                                    {"${file:", "/secrets:pass}", "has no key \"pass\""},
                                    {"${file:", "/absent:key}", "No such file"},
                                    {"${directory:", ":wide}", "NUL byte"},
                                    {"${file:", "/wide:password}", "as UTF-16 does"},
                                    {"${file:", "/secrets:latin}", "is not UTF-8"},
                                    {"${file:", "}", "a reference must be"},
                                    {"${vault:", ":key}", "a reference must be"},
                                    {"${file:", ":key", "no closing }"}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO_FREE char *text = sl_format("%s%s%s", cases[i][0], directory, cases[i][1]);
        AUTO_BUFFER out = {0};
        expect_fatal(sl_provider_expand(text, NULL, &out, &err), &err, cases[i][2]);
        assert_null(strstr(err.message, "hunter2"));
    }
}

static struct config {
    const char *path;
    bool verbose;
    int64_t pin, roll_size, interval;
    int32_t codec;
    sl_strings tables;
    uint32_t codecs;
} config;

static const char *const codec_names[] = {"null", "snappy", "deflate", NULL};

#define OPTION(member, kind, ...)                                                                  \
    {.name = #member, .type = (kind), .offset = offsetof(struct config, member), __VA_ARGS__}

static const sl_option options[] = {
    OPTION(path, SL_OPTION_PATH, .flags = SL_OPTION_REQUIRED, .help = "Where files go."),
    OPTION(verbose, SL_OPTION_BOOL, .fallback = "false"),
    OPTION(pin, SL_OPTION_INTEGER, .flags = SL_OPTION_SECRET),
    OPTION(roll_size, SL_OPTION_BYTES, .fallback = "1MiB", .min = "1KiB"),
    OPTION(interval, SL_OPTION_DURATION, .fallback = "5s", .max = "1h"),
    OPTION(codec, SL_OPTION_CHOICE, .choices = codec_names),
    OPTION(tables, SL_OPTION_LIST, .fallback = ""),
    OPTION(codecs, SL_OPTION_CHOICES, .choices = codec_names),
};

static sl_option_memory memory;

/* `lines` are name=value, and are lines 11 on of a block that starts at line 10. */
static sl_status bind(const char *lines) {
    SL_AUTO(sl_settings_free) sl_settings settings = {.file = "a.conf", .line = 10};
    for (sl_bytes rest = sl_text(lines), line, name; sl_bytes_split(&rest, '\n', &line);) {
        sl_bytes_split(&line, '=', &name);
        SL_AUTO_FREE char *copy = sl_bytes_dup(name);
        sl_setting *setting = sl_settings_add(&settings, copy, 11 + (int)settings.all.count);
        setting->is_list = sl_bytes_start_with(line, SL_LITERAL("["));
        sl_string_list_add(&setting->values, sl_bytes_after(line, setting->is_list));
    }
    sl_option_memory_free(&memory);
    config = (struct config){0};
    sl_binding binding = {SL_OPTION_TABLE(options), &config};
    sl_setting_error problem;
    if (sl_settings_bind(&binding, 1, &settings, &memory, &problem) == SL_OK)
        return SL_OK;
    sl_setting_error_format(&problem, &err);
    return sl_settings_locate(&settings, problem.setting, "sink", &err);
}

TEST(defaults_fill_what_is_not_set) {
    expect_ok(bind("path=/data"), &err);
    assert_int_equal(config.roll_size, 1 << 20);
    assert_int_equal(config.interval, 5000);
    assert_int_equal(config.codec, -1);
    assert_int_equal(config.tables.count, 0);
}

TEST(every_type_of_option_is_bound) {
    setenv("SPANLINE_TEST_VALUE", "1KiB", 1);
    expect_ok(bind("path=/data\nverbose=Yes\npin=-4294967297\nroll_size=${env:SPANLINE_TEST_VALUE}"
                   "\ninterval=1h\ncodec=SNAPPY\ntables=A, B ,\ncodecs=deflate,null"),
              &err);
    assert_string_equal(config.path, "/data");
    assert_true(config.verbose && config.pin == -4294967297);
    assert_true(config.roll_size == 1024 && config.interval == 3600000);
    assert_true(config.codec == 1 && config.codecs == 5 && config.tables.count == 2);
    assert_string_equal(config.tables.items[1], "B");
    expect_ok(bind("path=/data\ntables=[A, B"), &err);
    assert_string_equal(config.tables.items[0], "A, B");
}

TEST(an_error_names_the_file_line_and_setting_and_suggests_a_near_name) {
    const char *const cases[][2] = {
        {"verbose=on", "a.conf:10: sink: path: missing, and required. Where files go."},
        {"verbose=on\npaht=/", "a.conf:12: sink: paht: unknown setting; did you mean \"path\"?"},
        {"RollSize=1", "did you mean \"roll_size\"?"},
        {"zzz=1", "use one of: path, verbose, pin"},
        {"path=", "a.conf:11: sink: path: must not be empty"},
        {"path=[/", "path: takes one value, not a list"},
        {"path=/\nverbose=2", "verbose: \"2\" is neither true nor false"},
        {"path=/\nroll_size=1023", "\"1023\" is below the minimum of 1KiB"},
        {"path=/\ninterval=61m", "\"61m\" is above the maximum of 1h"},
        {"path=/\ninterval=5", "\"5\" is not a duration"},
        {"path=/\ncodecs=null,snapy", "\"snapy\" is not a choice; did you mean \"snappy\"?"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        expect_fatal(bind(cases[i][0]), &err, cases[i][1]);
}

TEST(an_error_shows_neither_a_secret_nor_what_a_reference_gave) {
    setenv("SPANLINE_TEST_VALUE", "hunter2", 1);
    const char *const cases[] = {"path=/\npin=hunter2", "path=/\ncodec=${env:SPANLINE_TEST_VALUE}",
                                 "path=/\nroll_size=${env:SPANLINE_TEST_VALUE}"};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        expect_fatal(bind(cases[i]), &err, "is not a");
        assert_null(strstr(err.message, "hunter2"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(properties_are_read_as_java_reads_them),
        DIRECTORY_TEST(each_provider_is_expanded_once),
        DIRECTORY_TEST(a_reference_that_gives_nothing_is_an_error_without_the_secret),
        cmocka_unit_test(defaults_fill_what_is_not_set),
        cmocka_unit_test(every_type_of_option_is_bound),
        cmocka_unit_test(an_error_names_the_file_line_and_setting_and_suggests_a_near_name),
        cmocka_unit_test(an_error_shows_neither_a_secret_nor_what_a_reference_gave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
