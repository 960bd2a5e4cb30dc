/* What a connector remembers of tables, and what that means for the names in a sink's settings. */
#include "engine/tables/renames.h"
#include "engine/tables/sink_names.h"
#include "support.h"

#define AUTO_KNOWN SL_AUTO(sl_known_tables_free) sl_known_tables
#define LIST(...)                                                                                  \
    ((sl_strings){(const char *const[]){__VA_ARGS__}, SL_COUNT(((const char *[]){__VA_ARGS__}))})

static sl_error err;

/* From "Name:key,column,...". */
static sl_table_info table_from(sl_bytes text) {
    sl_bytes name, column;
    sl_column columns[8];
    size_t count = 0;
    sl_bytes_split(&text, ':', &name);
    for (; sl_bytes_split(&text, ',', &column); count++)
        columns[count] = (sl_column){column, SL_LITERAL("{}"), .is_key = count == 0};
    return (sl_table_info){sl_bytes_dup(name), sl_columns_copy(sl_columns_make(columns, count))};
}

/* The tables have spaces between them. */
static void list(sl_known_tables *known, const char *tables) {
    SL_AUTO(sl_table_list_free) sl_table_list catalogue = {0};
    for (sl_bytes rest = sl_text(tables), each; sl_bytes_split(&rest, ' ', &each);)
        *SL_PUSH(&catalogue) = table_from(each);
    sl_known_tables_update(known, &catalogue, 1, (sl_table_listener){0});
}

static sl_status judge(const sl_sink_config *sink, sl_known_tables *known, const char *record) {
    sl_table_info info = table_from(sl_text(record));
    const sl_known_table *table =
        sl_known_tables_observe(known, sl_text(info.name), info.columns, (sl_table_listener){0});
    free(info.name);
    sl_columns_free(&info.columns);
    return sl_sink_check_rename(sink, known, table, &err);
}

TEST(a_table_that_was_listed_beside_a_hidden_one_is_not_its_new_name) {
    sl_sink_config sink = {.format_config.mask_columns = LIST("Users.Email=null")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email");
    list(&known, "Users:Id,Email Leads:Id,Email,Source");
    list(&known, "Leads:Id,Email,Source");
    expect_ok(judge(&sink, &known, "Leads:Id,Email"), &err);
    expect_ok(judge(&sink, &known, "Users:Id,Email"), &err);
    expect_ok(sl_sink_check_names(&sink, &known, NULL, &err), &err);
}

TEST(any_table_that_appears_as_a_hidden_one_goes_is_in_doubt) {
    sl_sink_config sink = {.format_config.mask_columns = LIST("Users.Email=null")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email");
    list(&known, "Parts:Number");
    expect_fatal(judge(&sink, &known, "Parts:Number"), &err, "Users has gone and table Parts");
    sink.unrelated_tables = LIST("P*");
    expect_ok(judge(&sink, &known, "Parts:Number"), &err);
}

TEST(one_that_appears_later_is_in_doubt_only_if_it_is_alike) {
    sl_sink_config masks = {.format_config.exclude_columns = LIST("Users.Email")},
                   excludes = {.exclude_tables = LIST("Users")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email");
    list(&known, "Step:Id");
    list(&known, "Parts:Number Orders:Id,Total Members:Id,Email");
    expect_ok(judge(&excludes, &known, "Orders:Id"), &err);
    expect_ok(judge(&masks, &known, "Parts:Number"), &err);
    expect_ok(judge(&excludes, &known, "Parts:Number"), &err);
    expect_fatal(judge(&masks, &known, "Members:Id"), &err, "exclude_columns has \"Users.Email\"");
    expect_fatal(judge(&excludes, &known, "Members:Id"), &err, "exclude_tables has \"Users\"");
}

TEST(a_hidden_table_may_take_a_name_that_was_in_use) {
    static const char *const befores[] = {"Users:Id,Email Members:Id,Level",
                                          "Users:Id,Email Members:Id,Email"};
    sl_sink_config masks = {.format_config.mask_columns = LIST("Users.Email=null")},
                   excludes = {.exclude_tables = LIST("Users")};
    for (size_t i = 0; i < SL_COUNT(befores); i++) {
        AUTO_KNOWN known = {0};
        list(&known, befores[i]);
        expect_ok(judge(&masks, &known, "Members:Id"), &err);
        list(&known, "Members:Id,Email");
        expect_fatal(judge(&masks, &known, "Members:Id"), &err, "may have been renamed to Members");
        assert_int_equal(judge(&excludes, &known, "Members:Id"), i == 0 ? SL_FATAL : SL_OK);
    }
}

TEST(its_own_name_may_be_in_use_again) {
    sl_sink_config sink = {.format_config.mask_columns = LIST("Users.Email=null")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email");
    list(&known, "Users:Id,Email Archive:Id,Email");
    expect_fatal(judge(&sink, &known, "Archive:Id"), &err, "with the columns of table Users");
}

TEST(an_entry_for_the_future_must_follow_a_rename_too) {
    sl_sink_config sink = {.format_config.exclude_columns =
                               LIST("future:Users.Ssn", "Members.Email")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email");
    list(&known, "Members:Id,Email");
    expect_ok(judge(&sink, &known, "Members:Id"), &err);
    expect_fatal(judge(&sink, &known, "Members:Id,Ssn"), &err, "future:Users.Ssn");
}

TEST(each_hidden_column_must_follow_a_rename_unless_it_was_dropped) {
    sl_sink_config sink = {.format_config.exclude_columns =
                               LIST("Users.Email", "Users.Phone", "Users.Fax", "Members.Email")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id,Email,Phone,Fax");
    list(&known, "Members:Id,Email,Phone");
    expect_fatal(judge(&sink, &known, "Members:Id"), &err, "\"Users.Phone\"");
    sink.format_config.mask_columns = LIST("Phone=null");
    expect_ok(judge(&sink, &known, "Members:Id"), &err);
}

TEST(a_table_that_the_sink_does_not_take_stops_it_only_by_taking_the_place_of_one_it_does) {
    sl_sink_config sink = {.tables = LIST("Users")};
    AUTO_KNOWN known = {0};
    list(&known, "Users:Id Logs:Id");
    list(&known, "Users:Id Traces:Id");
    expect_ok(judge(&sink, &known, "Traces:Id"), &err);
    expect_ok(judge(&sink, &known, "Dropped:Id"), &err);
    list(&known, "Members:Id Traces:Id");
    expect_fatal(judge(&sink, &known, "Members:Id"), &err, "tables has \"Users\"");
    sink.exclude_tables = LIST("Members");
    expect_ok(judge(&sink, &known, "Members:Id"), &err);
}

TEST(only_the_latest_tables_that_have_gone_are_kept) {
    AUTO_KNOWN known = {0};
    for (int i = 0; i < SL_MAX_UNLISTED_TABLES + 10; i++) {
        SL_AUTO_FREE char *tables = sl_format("Old:Id T%d:Id", i);
        list(&known, tables);
    }
    sl_known_tables_prune(&known);
    assert_int_equal(known.all.count, SL_MAX_UNLISTED_TABLES + 2);
    assert_non_null(sl_known_tables_find(&known, SL_LITERAL("Old")));
    assert_null(sl_known_tables_find(&known, SL_LITERAL("T8")));
    assert_non_null(sl_known_tables_find(&known, SL_LITERAL("T9")));
}

static void merge(sl_known_tables *into, const sl_known_tables *from) {
    SL_AUTO(sl_entries_free) sl_entries entries = {0};
    sl_known_tables_encode(from, 0, &entries);
    sl_known_tables_merge(into, &entries);
}

static void expect_same(const sl_known_tables *a, const sl_known_tables *b) {
    SL_AUTO(sl_entries_free) sl_entries ours = {0};
    SL_AUTO(sl_entries_free) sl_entries theirs = {0};
    sl_known_tables_encode(a, 0, &ours);
    sl_known_tables_encode(b, 0, &theirs);
    assert_int_equal(ours.all.count, theirs.all.count);
    SL_FOR_EACH (entry, &ours.all)
        assert_true(sl_bytes_equal(entry->value, sl_entries_find(&theirs, entry->key)->value));
}

/* Two tasks read one changing catalogue, each at times of its own. */
static void merge_two_views(void) {
    static const char *const catalogues[] = {"A:K,X B:K", "A:K,Y", "C:K B:K,X", "A:J C:K,Z"};
    sl_known_tables views[2] = {0};
    for (sl_time time = 10; time < 200; time += 10) {
        sl_known_tables *view = &views[random_below(2)];
        view->time = time;
        list(view, RANDOM_ITEM(catalogues));
        sl_known_tables_pin_key_order(view, "A", 16u << random_below(3));
    }
    AUTO_KNOWN one_way = {0};
    AUTO_KNOWN other_way = {0};
    for (size_t i = 0; i < 2; i++) {
        merge(&one_way, &views[i]);
        merge(&other_way, &views[1 - i]);
    }
    expect_same(&one_way, &other_way);
    uint64_t revision = one_way.revision;
    merge(&one_way, &other_way);
    assert_int_equal(one_way.revision, revision);
    sl_known_tables_free(&views[0]);
    sl_known_tables_free(&views[1]);
}

TEST(two_copies_merge_alike_in_either_order_and_then_rest) {
    for_each_seed(500, merge_two_views);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_that_was_listed_beside_a_hidden_one_is_not_its_new_name),
        cmocka_unit_test(any_table_that_appears_as_a_hidden_one_goes_is_in_doubt),
        cmocka_unit_test(one_that_appears_later_is_in_doubt_only_if_it_is_alike),
        cmocka_unit_test(a_hidden_table_may_take_a_name_that_was_in_use),
        cmocka_unit_test(its_own_name_may_be_in_use_again),
        cmocka_unit_test(an_entry_for_the_future_must_follow_a_rename_too),
        cmocka_unit_test(each_hidden_column_must_follow_a_rename_unless_it_was_dropped),
        cmocka_unit_test(
            a_table_that_the_sink_does_not_take_stops_it_only_by_taking_the_place_of_one_it_does),
        cmocka_unit_test(only_the_latest_tables_that_have_gone_are_kept),
        SEEDED_TEST(two_copies_merge_alike_in_either_order_and_then_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
