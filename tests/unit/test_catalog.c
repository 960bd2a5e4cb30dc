/* Reading the catalogue's rows, finding when it changed, and what a record lacks of its table. */
#include "google/spanner/v1/spanner.pb-c.h"
#include "messages.h"
#include "spanner/client/table_rows.h"
#include "spanner/rows/lacking_columns.h"
#include "spanner/rows/version_history.h"
#include "support.h"

TEST(a_spanner_type_of_either_dialect_is_the_type_that_records_state) {
    static const struct {
        const char *text;
        sl_type_code code;
        bool is_array;
    } cases[] = {
        {"STRING(MAX)", SL_TYPE_STRING, false},
        {"ARRAY<BYTES(256)>", SL_TYPE_BYTES, true},
        {"ARRAY<FLOAT32>(vector_length=>2)", SL_TYPE_FLOAT32, true},
        {"NUMERIC", SL_TYPE_NUMERIC, false},
        {"PROTO<a.B>", SL_TYPE_PROTO, false},
        {"ARRAY<ENUM<a.C>>", SL_TYPE_ENUM, true},
        {"character varying(256)[]", SL_TYPE_STRING, true},
        {"real[] vector length 512", SL_TYPE_FLOAT32, true},
        {"numeric", SL_TYPE_PG_NUMERIC, false},
        {"jsonb[]", SL_TYPE_JSON, true},
        {"spanner.commit_timestamp", SL_TYPE_TIMESTAMP, false},
        {"GEO\"GRAPHY", SL_TYPE_UNKNOWN, false},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO(sl_buffer_free) sl_buffer json = {0};
        sl_spanner_type_add_json(&json, cases[i].text);
        sl_column_type type;
        require(sl_column_type_parse(sl_buffer_bytes(&json), &type) && type.code == cases[i].code &&
                    type.is_array == cases[i].is_array,
                "%s gave %s", cases[i].text, sl_buffer_text(&json));
    }
}

static void expect_tables(const char *rows, const char *expected) {
    SL_AUTO(sl_string_list_free) sl_string_list cells = {0};
    for (sl_bytes rest = sl_text(rows), cell; sl_bytes_split(&rest, ',', &cell);)
        sl_string_list_add(&cells, cell);
    SL_AUTO(sl_table_list_free) sl_table_list tables = {0};
    sl_table_rows_read(&cells, "public", &tables);
    SL_AUTO(sl_buffer_free) sl_buffer found = {0};
    SL_FOR_EACH (table, &tables) {
        sl_buffer_printf(&found, "%s:", table->name);
        for (size_t i = 0; i < table->columns.count; i++)
            sl_buffer_printf(&found, "%s%s ", table->columns.items[i].name.data,
                             table->columns.items[i].is_key          ? "*"
                             : table->columns.items[i].is_write_only ? "?"
                                                                     : "");
    }
    expect_bytes(sl_buffer_bytes(&found), expected);
}

TEST(only_the_columns_that_records_can_have_are_listed) {
    expect_tables("public,t,k,1,bigint,NO,ALWAYS,1,ASC,,,YES,COMMITTED,"
                  "public,t,v,2,bigint,YES,NEVER,,,,,YES,,"
                  "public,t,made,3,bigint,YES,ALWAYS,,,,,YES,WRITE_ONLY,"
                  "public,t,tokens,4,spanner.tokenlist,YES,NEVER,,,,,YES,COMMITTED,"
                  "public,t,added,5,bigint,YES,NEVER,,,,,YES,WRITE_ONLY,"
                  "audit,t,k,1,bigint,NO,NEVER,1,ASC,,,YES,COMMITTED",
                  "t:k* v added? audit.t:k* ");
    expect_tables("public,some,k,1,bigint,NO,NEVER,1,ASC,NO,,NO,COMMITTED,"
                  "public,some,watched,2,bigint,YES,NEVER,,,NO,watched,NO,COMMITTED,"
                  "public,some,other,3,bigint,YES,NEVER,,,NO,,NO,COMMITTED,"
                  "public,whole,v,1,bigint,YES,NEVER,,,YES,,NO,COMMITTED",
                  "some:k* watched whole:v ");
}

enum { MAX_CHANGES = 5, TIMES = 400, MOST_QUESTIONS_PER_CHANGE = 42 };
#define NOW (3600 * SL_SECOND)

static void follow_random_history(void) {
    static const char versions[MAX_CHANGES + 1];
    sl_time changes[MAX_CHANGES];
    size_t change_count = random_below(MAX_CHANGES + 1), questions = 0;
    for (size_t i = 0; i < change_count; i++)
        changes[i] = random_between(2, NOW / SL_MICROSECOND - 1) * SL_MICROSECOND;
    bool oldest_is_refused = change_count > 0 && one_in(2);

    sl_version_history history = {0};
    for (size_t i = 0; i < TIMES; i++) {
        /* The first is the earliest, as a stream's start is. Many lie right beside a change. */
        sl_time time = i == 0 ? SL_MICROSECOND
                       : change_count > 0 && one_in(3)
                           ? changes[random_below(change_count)] +
                                 random_between(-1, 1) * SL_MICROSECOND + one_in(9)
                           : random_between(1, NOW / SL_MICROSECOND) * SL_MICROSECOND;
        for (bool known = false; !known;) {
            const sl_era *era = sl_version_history_find(&history, time);
            known = era != NULL;
            sl_time at =
                known ? time : SL_MIN(sl_version_history_question(&history, time), NOW + SL_SECOND);
            size_t passed = 0;
            for (size_t j = 0; j < change_count; j++)
                passed += changes[j] <= at;
            const void *truth = passed == 0 && oldest_is_refused ? NULL : &versions[passed];
            if (known)
                assert_ptr_equal(era->value, truth);
            else
                sl_version_history_answer(&history, at, truth);
            questions += !known;
            require(questions <= 2 * NOW / SL_VERSION_HISTORY_SPAN +
                                     change_count * MOST_QUESTIONS_PER_CHANGE,
                    "too many questions");
        }
    }
    free(history.items);
}

TEST(a_history_is_exact_and_asks_little_in_any_order_of_times) {
    for_each_seed(500, follow_random_history);
}

TEST(an_undone_change_is_found_if_it_lasts_or_is_asked_about) {
    static const char usual, other;
    sl_version_history history = {0};
    sl_version_history_answer(&history, NOW, &usual);
    sl_version_history_answer(&history, SL_SECOND, &usual);
    assert_null(sl_version_history_find(&history, NOW / 2));
    sl_version_history_answer(&history, 9 * SL_SECOND, &usual);
    assert_false(sl_version_history_answer(&history, 3 * SL_SECOND, &usual));
    assert_true(sl_version_history_answer(&history, 5 * SL_SECOND, &other));
    assert_ptr_equal(sl_version_history_find(&history, 5 * SL_SECOND)->value, &other);
    assert_null(sl_version_history_find(&history, 6 * SL_SECOND));
    assert_ptr_equal(sl_version_history_find(&history, 9 * SL_SECOND)->value, &usual);
    free(history.items);
}

static const sl_column accounts[] = {
    {.name = {"Note", 4}, .type.code = SL_TYPE_STRING},
    {.name = {"Id", 2}, .type.code = SL_TYPE_INT64, .is_key = true, .key_ordinal = 1},
    {.name = {"Owner", 5}, .type.code = SL_TYPE_STRING},
};

/* It lists the key and Note. */
static sl_change_record update_of(const sl_mod *mod) {
    return (sl_change_record){.operation = SL_UPDATE,
                              .capture_type = SL_LITERAL("OLD_AND_NEW_VALUES"),
                              .columns = sl_columns_make(accounts, 2),
                              .table_columns = sl_columns_make(accounts, 3),
                              .mods = mod,
                              .mod_count = 1};
}

TEST(lacking_columns_are_shared_only_by_like_records_and_outlive_their_cache) {
    const sl_mod written = {.new_values = SL_LITERAL("{\"Note\":null}")};
    const sl_mod unwritten = {.new_values = SL_LITERAL("{}")};
    sl_change_record usual = update_of(&written), mixed = update_of(&unwritten);
    sl_lacking_cache cache = {0};
    sl_lacking_columns *first = sl_lacking_columns_get(&cache, &usual, false);
    sl_lacking_columns *again = sl_lacking_columns_get(&cache, &usual, false);
    sl_lacking_columns *other = sl_lacking_columns_get(&cache, &mixed, false);
    sl_lacking_cache_free(&cache);
    assert_ptr_equal(first, again);
    assert_int_equal(first->names.count, 2);
    assert_string_equal(first->names.items[0], "Id");
    assert_string_equal(first->names.items[1], "Owner");
    assert_int_equal(other->names.count, 3);
    sl_lacking_columns_release(first);
    sl_lacking_columns_release(again);
    sl_lacking_columns_release(other);
}

static sl_bytes metadata_with_owner(int code) {
    json_t *metadata = json_pack("{s:{s:[{s:s,s:{s:i}}]}}", "row_type", "fields", "name", "Owner",
                                 "type", "code", code);
    sl_bytes packed = pack_message(&google__spanner__v1__result_set_metadata__descriptor, metadata);
    json_decref(metadata);
    return packed;
}

TEST(a_reply_with_another_type_never_fits_even_after_one_that_did) {
    enum { STRING = 6, BYTES = 7 };
    const sl_mod mod = {.new_values = SL_LITERAL("{\"Note\":null}")};
    sl_change_record record = update_of(&mod);
    sl_lacking_cache cache = {0};
    sl_lacking_columns *lacking = sl_lacking_columns_get(&cache, &record, false);
    for (int round = 0; round < 2; round++) {
        assert_true(sl_lacking_columns_fit(lacking, &record, metadata_with_owner(STRING)));
        assert_false(sl_lacking_columns_fit(lacking, &record, metadata_with_owner(BYTES)));
        assert_false(sl_lacking_columns_fit(lacking, &record, metadata_with_owner(BYTES)));
    }
    sl_lacking_columns_release(lacking);
    sl_lacking_cache_free(&cache);
    messages_release();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spanner_type_of_either_dialect_is_the_type_that_records_state),
        cmocka_unit_test(only_the_columns_that_records_can_have_are_listed),
        cmocka_unit_test(an_undone_change_is_found_if_it_lasts_or_is_asked_about),
        SEEDED_TEST(a_history_is_exact_and_asks_little_in_any_order_of_times),
        cmocka_unit_test(lacking_columns_are_shared_only_by_like_records_and_outlive_their_cache),
        cmocka_unit_test(a_reply_with_another_type_never_fits_even_after_one_that_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
