#include "base/text/regex.h"
#include "support.h"

static void expect_rewritten(const char *rewrite, const char *text, const char *expected) {
    sl_error err;
    SL_AUTO_FREE char *result = NULL;
    expect_ok(sl_rewrite_check(rewrite, &err), &err);
    expect_ok(sl_rewrite_apply(rewrite, text, &result, &err), &err);
    assert_string_equal(result != NULL ? result : "(no match)", expected);
}

TEST(a_rewrite_gives_what_javas_replace_first_gives_for_a_whole_match) {
    expect_rewritten("(.*)\\.(?<table>.*) => ${table}_$1", "bank.Accounts", "Accounts_bank");
    expect_rewritten("Acc => x", "Accounts", "(no match)");
    expect_rewritten("accounts => x", "Accounts", "(no match)");
    expect_rewritten("(a)|(b) => [$2]", "a", "[]");
    expect_rewritten("(a) => $10\\$\\\\", "a", "a0$\\");
    expect_rewritten("(.*?) => x$1", "ab", "xab");
    expect_rewritten("a(?=>)> => b", "a>", "b");
}

TEST(what_java_would_refuse_or_read_otherwise_is_refused) {
    static const char *const cases[][2] = {
        {"abc", "REGEX => REPLACEMENT"}, {"(a => b", "not valid"},
        {"(a) => $2", "names no group"}, {"(a) => ${b}", "names no group"},
        {"a => b\\", "backslash"},       {"[a-z&&[^b]] => c", "character class"},
        {"(?U)\\w => c", "flag U"},
    };
    sl_error err;
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        expect_fatal(sl_rewrite_check(cases[i][0], &err), &err, cases[i][1]);
}

TEST(a_match_is_of_the_whole_name_in_any_case) {
    sl_error err;
    bool matches;
    expect_ok(sl_regex_matches(sl_text("acc|accounts"), "Accounts", &matches, &err), &err);
    assert_true(matches);
    expect_ok(sl_regex_matches(sl_text("acc"), "Accounts", &matches, &err), &err);
    assert_false(matches);
}

TEST(an_expression_that_would_take_for_ever_is_cut_short) {
    sl_error err;
    bool matches;
    expect_fatal(sl_regex_matches(sl_text("(a+)+[bc]"), "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
                                  &matches, &err),
                 &err, "simplify");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rewrite_gives_what_javas_replace_first_gives_for_a_whole_match),
        cmocka_unit_test(what_java_would_refuse_or_read_otherwise_is_refused),
        cmocka_unit_test(a_match_is_of_the_whole_name_in_any_case),
        cmocka_unit_test(an_expression_that_would_take_for_ever_is_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
