/* The bounds of rows, and sets of the ranges between them. */
#include "checkpoint/key_ranges.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static sl_column key_column(const char *name, sl_type_code code, int64_t place, bool descends) {
    return (sl_column){sl_text(name), .type.code = code, .is_key = true, .is_descending = descends,
                       .key_ordinal = place};
}

static sl_buffer bound_of(const sl_key_order *order, const char *key) {
    SL_AUTO_FREE char *json = with_double_quotes(key);
    AUTO_BUFFER scratch = {0};
    sl_buffer bound = {0};
    require(sl_bound_add(&bound, order, sl_text(json), &scratch), "%s has no bound", key);
    expect_bytes(sl_bound_key(sl_buffer_bytes(&bound)), json);
    return bound;
}

/* Each key's bound, and the one just before it, lie between those of its neighbours. */
static void expect_rising(const sl_key_order *order, const char *const *keys) {
    AUTO_BUFFER last = {0};
    sl_buffer_add(&last, SL_BOUND_FIRST);
    for (; *keys != NULL; keys++) {
        sl_buffer row = bound_of(order, *keys);
        AUTO_BUFFER before = bound_of(order, *keys);
        sl_bound_move_before(&before);
        require(sl_bytes_compare(sl_buffer_bytes(&last), sl_buffer_bytes(&before)) < 0 &&
                    sl_bytes_compare(sl_buffer_bytes(&before), sl_buffer_bytes(&row)) < 0,
                "%s is out of order", *keys);
        assert_true(sl_bound_is_before_row(sl_buffer_bytes(&before)));
        assert_false(sl_bound_is_before_row(sl_buffer_bytes(&row)));
        assert_true(sl_bytes_equal(sl_bound_key(sl_buffer_bytes(&before)),
                                   sl_bound_key(sl_buffer_bytes(&row))));
        sl_buffer_free(&last);
        last = row;
    }
    assert_true(sl_bytes_compare(sl_buffer_bytes(&last), SL_BOUND_LAST) < 0);
}

/* The values rise, after NULL. They are tried in both directions, with a second key column whose
 * name sorts first and whose values would upset the order if the first did not settle it. */
static void expect_order(sl_type_code code, bool nan_is_last, const char *const *values) {
    size_t count = 0;
    while (values[count] != NULL)
        count++;
    for (int descends = 0; descends < 2; descends++) {
        sl_column columns[] = {key_column("A", SL_TYPE_STRING, 2, false),
                               key_column("K", code, 1, descends)};
        SL_AUTO(sl_key_order_free)
        sl_key_order order = sl_key_order_make(sl_columns_make(columns, 2), nan_is_last);
        SL_AUTO(sl_string_list_free) sl_string_list keys = {0};
        for (size_t i = 0; i <= count; i++) {
            size_t place = descends ? count - i : i;
            const char *value = place == 0 ? "null" : values[place - 1];
            *SL_PUSH(&keys) = sl_format("{'A':null,'K':%s}", value);
            *SL_PUSH(&keys) = sl_format("{'A':'\xF4\x8F\xBF\xBF','K':%s}", value);
        }
        *SL_PUSH(&keys) = NULL;
        expect_rising(&order, (const char *const *)keys.items);
    }
}

TEST(numbers_sort_by_value) {
    expect_order(SL_TYPE_INT64, false,
                 LIST("'-9223372036854775808'", "'-10'", "'-9'", "'0'", "'9'", "'10'",
                      "'9223372036854775807'"));
    expect_order(SL_TYPE_NUMERIC, false,
                 LIST("'-100'", "'-1.25'", "'-1.2'", "'-1'", "'-0.001'", "'0'", "'0.001'", "'1'",
                      "'1.2'", "'1.25'", "'9'", "'100'"));
    expect_order(SL_TYPE_BOOL, false, LIST("false", "true"));
}

TEST(nan_is_first_in_googlesql_and_last_in_postgresql) {
#define FLOATS "'-Infinity'", "-1e+300", "-1.5", "-5e-324", "0", "5e-324", "2", "10", "'Infinity'"
    expect_order(SL_TYPE_FLOAT64, false, LIST("'NaN'", FLOATS));
    expect_order(SL_TYPE_FLOAT64, true, LIST(FLOATS, "'NaN'"));
    expect_order(SL_TYPE_PG_NUMERIC, true, LIST("'-1'", "'0'", "'99999'", "'NaN'"));
}

TEST(text_and_bytes_sort_bytewise_with_a_prefix_first) {
    expect_order(SL_TYPE_STRING, false,
                 LIST("''", "'\\u0000'", "'\\u001f'", "' '", "'\\''", "'-'", "'B'", "'a'",
                      "'a\\u0000'", "'a '", "'aa'", "'b'", "'\xC3\xA9'", "'\xEF\xBF\xBF'",
                      "'\xF0\x90\x80\x80'"));
    expect_order(SL_TYPE_BYTES, false,
                 LIST("''", "'AA=='", "'AAA='", "'AAAA'", "'AAAAAA=='", "'AP8='", "'AQ=='",
                      "'aA=='", "'0A=='", "'+A=='", "'/w=='", "'/wA='"));
}

TEST(times_and_uuids_sort_by_value) {
    expect_order(SL_TYPE_DATE, false, LIST("'0001-01-01'", "'1969-12-31'", "'9999-12-31'"));
    expect_order(SL_TYPE_TIMESTAMP, false,
                 LIST("'0001-01-01T00:00:00Z'", "'2026-01-02T03:04:05Z'",
                      "'2026-01-02T03:04:05.000000001Z'", "'2026-01-02T03:04:05.1Z'",
                      "'9999-12-31T23:59:59.999999999Z'"));
    expect_order(SL_TYPE_UUID, false,
                 LIST("'90000000-0000-0000-0000-000000000000'",
                      "'a0000000-0000-0000-0000-000000000000'",
                      "'F0000000-0000-0000-0000-000000000000'"));
}

TEST(the_one_row_of_a_table_without_a_key_has_a_bound) {
    expect_rising(&(sl_key_order){0}, LIST("{}"));
    assert_int_equal(sl_bound_key(SL_BOUND_FIRST).size, 0);
    assert_int_equal(sl_bound_key(SL_BOUND_LAST).size, 0);
}

TEST(a_key_of_another_table_has_no_bound) {
    sl_column column = key_column("K", SL_TYPE_INT64, 1, false);
    sl_key_order order = {.columns = sl_columns_make(&column, 1)};
    AUTO_BUFFER bound = {0};
    AUTO_BUFFER scratch = {0};
    for (const char *const *key = LIST("", "{}", "{\"k\":\"1\"}", "{\"K\":\"x\"}", "{\"K\":[]}");
         *key != NULL; key++)
        require(!sl_bound_add(&bound, &order, sl_text(*key), &scratch), "%s has a bound", *key);
}

TEST(an_order_fits_only_the_same_primary_key) {
    sl_column columns[] = {key_column("K", SL_TYPE_INT64, 1, false), {.name = SL_LITERAL("V")}};
    sl_key_order order = {.columns = sl_columns_make(columns, 1)};
    assert_true(sl_key_order_fits(&order, sl_columns_make(columns, 2)));
    assert_false(sl_key_order_fits(&order, sl_columns_make(columns + 1, 1)));
    sl_column others[] = {key_column("L", SL_TYPE_INT64, 1, false),
                          key_column("K", SL_TYPE_STRING, 1, false),
                          key_column("K", SL_TYPE_INT64, 1, true)};
    for (size_t i = 0; i < SL_COUNT(others); i++)
        assert_false(sl_key_order_fits(&order, sl_columns_make(&others[i], 1)));
}

/* Ranges ---------------------------------------------------------------------------------------*/

static void change_ranges_at_random(void) {
    static const char *const bounds[] = {"", "a", "aa", "ab", "b", "c", "ca", "d", "e", "\x7f"};
    bool has[SL_COUNT(bounds)] = {0};
    SL_AUTO(sl_key_ranges_free) sl_key_ranges ranges = {0};
    for (int step = 0; step < 40; step++) {
        size_t after = random_below(SL_COUNT(bounds)), through = random_below(SL_COUNT(bounds));
        bool adds = one_in(2);
        (adds ? sl_key_ranges_add : sl_key_ranges_remove)(&ranges, sl_text(bounds[after]),
                                                          sl_text(bounds[through]));
        for (size_t i = after + 1; i <= through; i++)
            has[i] = adds;
        size_t stretches = 0;
        for (size_t i = 0; i < SL_COUNT(bounds); i++) {
            assert_int_equal(sl_key_ranges_have(&ranges, sl_text(bounds[i])), has[i]);
            stretches += i > 0 && has[i] && !has[i - 1];
        }
        assert_int_equal(ranges.count, stretches);
    }
}

TEST(ranges_hold_what_a_plain_set_does_in_as_few_pieces_as_can_be) {
    for_each_seed(500, change_ranges_at_random);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_sort_by_value),
        cmocka_unit_test(nan_is_first_in_googlesql_and_last_in_postgresql),
        cmocka_unit_test(text_and_bytes_sort_bytewise_with_a_prefix_first),
        cmocka_unit_test(times_and_uuids_sort_by_value),
        cmocka_unit_test(the_one_row_of_a_table_without_a_key_has_a_bound),
        cmocka_unit_test(a_key_of_another_table_has_no_bound),
        cmocka_unit_test(an_order_fits_only_the_same_primary_key),
        SEEDED_TEST(ranges_hold_what_a_plain_set_does_in_as_few_pieces_as_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
