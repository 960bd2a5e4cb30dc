/* The JSON scanner and writer and UTF-8, against jansson. */
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/json/document.h"
#include "base/json/scanner.h"
#include "base/json/writer.h"
#include "base/text/decimal.h"
#include "base/text/utf8.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

enum { LOAD_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL };

static bool scans(sl_bytes text) {
    SL_AUTO_FREE char *copy = exact_copy(text);
    sl_json json = sl_json_scan((sl_bytes){copy, text.size});
    sl_json_value value;
    return sl_json_next(&json, &value) && sl_json_finish(&json);
}

/* Builds the next value by stepping into it, as the decoders do. */
static json_t *walk(sl_json *json) {
    AUTO_BUFFER scratch = {0};
    sl_json_value value;
    sl_bytes text;
    sl_json attempt = *json;
    if (sl_json_enter(&attempt, '[')) {
        json_t *array = json_array();
        for (*json = attempt; sl_json_element(json);)
            json_array_append_new(array, walk(json));
        return array;
    }
    attempt = *json;
    if (sl_json_enter(&attempt, '{')) {
        json_t *object = json_object();
        for (*json = attempt; sl_json_member(json, &value);) {
            json->failed |= !sl_json_content(&value, &scratch, &text);
            json_object_setn_new(object, text.data, text.size, walk(json));
        }
        return object;
    }
    if (!sl_json_next(json, &value) || value.kind == SL_JSON_NULL)
        return json_null();
    if (value.kind == SL_JSON_NUMBER)
        return json_loadb(value.text.data, value.text.size, LOAD_FLAGS, NULL);
    if (value.kind != SL_JSON_STRING)
        return json_boolean(value.kind == SL_JSON_TRUE);
    json->failed |= !sl_json_content(&value, &scratch, &text);
    return json_stringn(text.data, text.size);
}

static void expect_agreement(sl_bytes text) {
    json_error_t error;
    json_auto_t *theirs = json_loadb(text.data, text.size, LOAD_FLAGS, &error);
    /* jansson refuses some valid JSON, and passes over a NUL after a number or a word. */
    if (memchr(text.data, '\0', text.size) != NULL) {
        assert_false(scans(text));
        return;
    }
    if (theirs == NULL && (json_error_code(&error) == json_error_numeric_overflow ||
                           json_error_code(&error) == json_error_null_byte_in_key))
        return;
    bool has_half_a_pair = theirs == NULL && strstr(error.text, "invalid Unicode") != NULL;
    require(has_half_a_pair || scans(text) == (theirs != NULL), "scanning %.*s", SL_SPAN(text));

    SL_AUTO_FREE char *copy = exact_copy(text);
    sl_json json = sl_json_scan((sl_bytes){copy, text.size});
    json_auto_t *ours = walk(&json);
    require(sl_json_finish(&json) ? json_equal(ours, theirs) : theirs == NULL, "walking %.*s",
            SL_SPAN(text));
}

static json_t *random_document(int depth) {
    AUTO_BUFFER text = {0};
    size_t kind = random_below(depth < 4 ? 8 : 5);
    if (kind < 2)
        return kind == 0 ? json_null() : json_boolean(one_in(2));
    if (kind == 2)
        return one_in(2) ? json_integer(random_between(-20, 20))
                         : json_real(ldexp((double)random_between(-999, 999), 30 - depth * 20));
    if (kind < 5) {
        add_random_text(&text, 40);
        return json_string(sl_buffer_text(&text));
    }
    json_t *container = kind == 5 ? json_array() : json_object();
    for (size_t left = random_below(4); left > 0; left--) {
        add_random_text(&text, 3);
        if (kind == 5)
            json_array_append_new(container, random_document(depth + 1));
        else
            json_object_set_new(container, sl_buffer_text(&text), random_document(depth + 1));
    }
    return container;
}

static void compare_random_document(void) {
    static const size_t styles[] = {JSON_COMPACT, JSON_INDENT(1), JSON_ENSURE_ASCII,
                                    JSON_ESCAPE_SLASH};
    json_auto_t *document = random_document(0);
    SL_AUTO_FREE char *text = json_dumps(document, JSON_ENCODE_ANY | RANDOM_ITEM(styles));
    assert_true(scans(sl_text(text)));
    expect_agreement(sl_text(text));
    for (int i = 0; i < 8; i++) {
        AUTO_BUFFER damaged = {0};
        sl_buffer_add(&damaged, sl_text(text));
        mutate(&damaged);
        expect_agreement(sl_buffer_bytes(&damaged));
    }
}

TEST(the_scanner_agrees_with_jansson_on_valid_and_damaged_documents) {
    for_each_seed(1500, compare_random_document);
}

TEST(the_scanner_agrees_with_jansson_at_the_edges_of_the_grammar) {
    const char *const texts[] = {"",     " ",   "-",    "-0",   "01",    "1.",    ".5",       "1e",
                                 "1E+2", "+1",  "[1,]", "[,1]", "[1 2]", "{,}",   "{1:2}",    "[}",
                                 "nul",  "NaN", "[]]",  "\f1",  "\"\\",  "truex", "\"\\u12\""};
    for (size_t i = 0; i < SL_COUNT(texts); i++)
        expect_agreement(sl_text(texts[i]));
}

TEST(numbers_of_any_size_pass_unconverted) {
    assert_true(scans(SL_LITERAL("[100000000000000000000000, 1e999]")));
}

static json_t *read_document(const char *text, sl_json_flaw *flaw) {
    SL_AUTO_FREE char *quoted = with_double_quotes(text);
    return sl_json_document_read(sl_text(quoted), flaw);
}

TEST(a_document_may_have_a_byte_order_mark_and_trailing_commas) {
    sl_json_flaw flaw;
    json_auto_t *untidy =
        read_document("\xEF\xBB\xBF{'a': [1, '\\',]', '\\\\',],\r\n'b': {},\r\n}", &flaw);
    json_auto_t *clean = json_pack("{s:[i,s,s],s:{}}", "a", 1, "\",]", "\\", "b");
    assert_true(json_equal(untidy, clean));
}

TEST(a_flaw_in_a_document_is_placed_and_named_but_not_quoted) {
    const char *const cases[][2] = {
        {"{'hunter2': 1,\n'hunter2': 2}", "given twice"},
        {"{\n'a': 'hunter2\xE9'}", "save it as UTF-8"},
        {"{\n'a': 'hunter2\\u0000'}", "take it out"},
        {"{\n'hunter2\\u0000': 1}", "take it out"},
        {"{\n'a': hunter2}", "invalid token"},
        {"{\n'a': 'hunter2\\", "invalid escape"},
        {"[\n,]", "unexpected token"},
        {"[1,\n,]", "unexpected token"},
        {"{\n'a': 18446744073709551616}", "too big"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_json_flaw flaw;
        assert_null(read_document(cases[i][0], &flaw));
        require(strstr(flaw.cause, cases[i][1]) != NULL && strstr(flaw.cause, "hunter") == NULL,
                "%s", flaw.cause);
        assert_int_equal(flaw.line, 2);
    }
}

TEST(values_are_counted_outside_strings) {
    assert_int_equal(sl_json_document_count_values(SL_LITERAL("1")), 1);
    assert_int_equal(sl_json_document_count_values(SL_LITERAL("{\"a\":[1,2],\"b\":3}")), 5);
    assert_int_equal(sl_json_document_count_values(SL_LITERAL("[\"\\\",[{\",\"\\\\\",1]")), 4);
    assert_int_equal(sl_json_document_count_values(SL_LITERAL("[\"\\")), 2);
}

TEST(nesting_is_limited) {
    char text[2 * (SL_JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_false(scans((sl_bytes){text, sizeof text}));
    assert_true(scans((sl_bytes){text + 1, sizeof text - 2}));
}

static void compare_random_string(void) {
    AUTO_BUFFER text = {0};
    AUTO_BUFFER written = {0};
    add_random_text(&text, 40);
    if (one_in(2))
        mutate(&text);
    SL_AUTO_FREE char *copy = exact_copy(sl_buffer_bytes(&text));
    json_auto_t *original = json_stringn(copy, text.size);
    assert_int_equal(sl_utf8_valid((sl_bytes){copy, text.size}), original != NULL);

    sl_json_add_string(&written, (sl_bytes){copy, text.size});
    json_auto_t *read = json_loadb(written.data, written.size, LOAD_FLAGS, NULL);
    assert_true(original != NULL ? json_equal(read, original) : read != NULL);
}

TEST(any_bytes_are_written_as_valid_json_and_valid_text_reads_back_the_same) {
    for_each_seed(3000, compare_random_string);
}

TEST(strings_and_numbers_have_one_spelling) {
    AUTO_BUFFER out = {0};
    sl_json_add_string(&out, SL_LITERAL("\"\\/\b\f\n\r\t\0\x1F\x7F\xC3\xA9\xFF"));
    expect_bytes(sl_buffer_bytes(&out),
                 "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\x7F\xC3\xA9\xEF\xBF\xBD\"");
    out.size = 0;
    const double numbers[] = {0.1, -0.0, 100, 1e21, 5e-324, DBL_MAX, NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < SL_COUNT(numbers); i++) {
        sl_json_add_double(&out, numbers[i]);
        sl_buffer_add_char(&out, ' ');
    }
    sl_json_add_float(&out, 3.14f);
    expect_bytes(sl_buffer_bytes(&out), "0.1 -0.0 100 1e+21 5e-324 1.7976931348623157e+308 \"NaN\" "
                                        "\"Infinity\" \"-Infinity\" 3.14");
}

static void read_back_random_double(void) {
    uint64_t bits = random_word();
    double number;
    memcpy(&number, &bits, sizeof number);
    AUTO_BUFFER out = {0};
    sl_json_add_double(&out, number);
    json_auto_t *read = json_loadb(out.data, out.size, LOAD_FLAGS, NULL);
    assert_true(isfinite(number) ? json_real_value(read) == number : json_is_string(read));
}

TEST(doubles_read_back_exactly) {
    for_each_seed(3000, read_back_random_double);
}

static void spell_random_decimal(void) {
    uint64_t limit = 10;
    for (size_t digits = random_below(15); digits > 0; digits--)
        limit *= 10;
    SL_AUTO_FREE char *text = sl_format("%s%zue%d", one_in(2) ? "-" : "",
                                        1 + random_below(limit - 1), (int)random_between(-22, 4));
    SL_AUTO_FREE char *expected = sl_format("%.15g", strtod(text, NULL));
    AUTO_BUFFER out = {0};
    sl_json_add_double(&out, strtod(text, NULL));
    expect_bytes(sl_buffer_bytes(&out), expected);
}

TEST(short_doubles_are_spelt_as_printf_spells_them) {
    for_each_seed(20000, spell_random_decimal);
}

TEST(utf8_is_valid_exactly_where_jansson_finds_it_so) {
    static const uint8_t edges[] = {0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0};
    for (int lead = 0x80; lead <= 0xFF; lead++) {
        for (size_t i = 0; i < SL_COUNT(edges) * SL_COUNT(edges); i++) {
            char text[] = {(char)lead, (char)edges[i % 8], (char)edges[i / 8], (char)0x80};
            for (size_t size = 1; size <= sizeof text; size++) {
                json_auto_t *string = json_stringn(text, size);
                assert_int_equal(sl_utf8_valid((sl_bytes){text, size}), string != NULL);
            }
        }
    }
}

TEST(printable_text_has_no_control_characters) {
    AUTO_BUFFER out = {0};
    sl_utf8_add_printable(&out, SL_LITERAL("a\n\x1B\x7F\xC2\x9B\xFF\xC3\xA9"));
    expect_bytes(sl_buffer_bytes(&out), "a\\x0a\\x1b\\x7f\\xc2\\x9b\\xff\xC3\xA9");
}

TEST(the_quick_way_with_a_string_sees_any_byte_at_any_place) {
    SL_AUTO(sl_buffer_free) sl_buffer out = {0};
    char text[36];
    for (size_t size = 1; size <= sizeof text; size++) {
        for (size_t place = 0; place < size; place++) {
            for (int byte = 0; byte < 256; byte++) {
                memset(text, '#', size);
                text[place] = (char)byte;
                bool is_plain = byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
                out.size = 0;
                assert_int_equal(sl_json_add_plain_string(&out, (sl_bytes){text, size}), is_plain);
                assert_int_equal(out.size, is_plain ? size + 2 : 0);
                if (is_plain)
                    assert_memory_equal(out.data + 1, text, size);
            }
        }
    }
}

TEST(integers_are_spelt_as_printf_spells_them_and_read_back) {
    for (size_t power = 0; power < SL_MOST_DIGITS; power++) {
        uint64_t round = sl_powers_of_ten[power];
        uint64_t values[] = {round - 1, round, UINT64_MAX >> 3 * power, round / 7 * 9};
        for (size_t i = 0; i < SL_COUNT(values); i++) {
            AUTO_BUFFER out = {0};
            SL_AUTO_FREE char *expected = sl_format("%" PRIu64, values[i]);
            sl_buffer_add_uint(&out, values[i], 1);
            assert_string_equal(sl_buffer_text(&out), expected);
            int64_t read = 0;
            assert_int_equal(sl_bytes_to_int64(sl_text(expected), &read), values[i] <= INT64_MAX);
            assert_int_equal(read, values[i] <= INT64_MAX ? values[i] : 0);
        }
    }
    int64_t read;
    assert_true(sl_bytes_to_int64(SL_LITERAL("-9223372036854775808"), &read) && read == INT64_MIN);
    assert_false(sl_bytes_to_int64(SL_LITERAL("-9223372036854775809"), &read));
    assert_false(sl_bytes_to_int64(SL_LITERAL("9223372036854775808"), &read));
}

TEST(short_decimals_are_read_as_strtod_reads_them) {
    for (int round = 0; round < 20000; round++) {
        char text[DBL_DIG + 3] = "-";
        size_t size = random_below(2), digits = 1 + random_below(DBL_DIG);
        for (size_t i = 0, point = random_below(DBL_DIG + 2); i < digits; i++) {
            if (i == point)
                text[size++] = '.';
            text[size++] = (char)('0' + random_below(10));
        }
        double value, expected = strtod(text, NULL);
        assert_true(sl_decimal_read_short((sl_bytes){text, size}, &value));
        assert_true(value == expected && signbit(value) == signbit(expected));
    }
    const char *others[] = {"", "-", ".", "1.2.3", "1e3", "NaN", "1234567890123456", "+1"};
    for (size_t i = 0; i < SL_COUNT(others); i++)
        assert_false(sl_decimal_read_short(sl_text(others[i]), &(double){0}));
}

TEST(an_expected_member_is_passed_only_where_it_is_spelt_just_so) {
    const char *others[] = {"{\"Names\":1}", "{\"Nam\":1}", "{\"Nane\":1}", "{ \"Name\":1}",
                            "{\"Name\" :1}", "{\"Name\":}", "{\"Name\":",   "{}"};
    sl_json_value value;
    for (size_t i = 0; i < SL_COUNT(others); i++) {
        SL_AUTO_FREE char *copy = exact_copy(sl_text(others[i]));
        sl_json json = sl_json_scan((sl_bytes){copy, strlen(others[i])});
        assert_true(sl_json_enter(&json, '{'));
        assert_false(sl_json_pass_member(&json, SL_LITERAL("Name"), &value));
        assert_true(json.at == copy + 1 && !json.failed);
    }
    sl_json json = sl_json_scan(SL_LITERAL("{\"Id\":1,\"Names\": [2]}"));
    assert_true(sl_json_enter(&json, '{') && sl_json_pass_member(&json, SL_LITERAL("Id"), &value));
    assert_true(sl_json_pass_member(&json, SL_LITERAL("Names"), &value));
    expect_bytes(value.text, "[2]");
    assert_true(!sl_json_member(&json, &value) && sl_json_finish(&json));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quick_way_with_a_string_sees_any_byte_at_any_place),
        SEEDED_TEST(the_scanner_agrees_with_jansson_on_valid_and_damaged_documents),
        cmocka_unit_test(the_scanner_agrees_with_jansson_at_the_edges_of_the_grammar),
        cmocka_unit_test(numbers_of_any_size_pass_unconverted),
        cmocka_unit_test(a_document_may_have_a_byte_order_mark_and_trailing_commas),
        cmocka_unit_test(a_flaw_in_a_document_is_placed_and_named_but_not_quoted),
        cmocka_unit_test(values_are_counted_outside_strings),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(integers_are_spelt_as_printf_spells_them_and_read_back),
        SEEDED_TEST(short_decimals_are_read_as_strtod_reads_them),
        cmocka_unit_test(an_expected_member_is_passed_only_where_it_is_spelt_just_so),
        SEEDED_TEST(any_bytes_are_written_as_valid_json_and_valid_text_reads_back_the_same),
        cmocka_unit_test(strings_and_numbers_have_one_spelling),
        SEEDED_TEST(doubles_read_back_exactly),
        SEEDED_TEST(short_doubles_are_spelt_as_printf_spells_them),
        cmocka_unit_test(utf8_is_valid_exactly_where_jansson_finds_it_so),
        cmocka_unit_test(printable_text_has_no_control_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
