/* The query source's pure parts: sort keys, SQL text, and the checkpoints of scans. */
#include "checkpoint/codec.h"
#include "checkpoint/scheduler.h"
#include "model/sort_key.h"
#include "spanner/client/sql_text.h"
#include "spanner/query/sql.h"

#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer
#define AUTO_CHECKPOINT SL_AUTO(sl_checkpoint_free) sl_checkpoint

static sl_error err;

/* `values` has < between those that rise, and ~ between equals. */
static void expect_order(sl_type_code type, const char *values, bool nan_is_last) {
    AUTO_BUFFER last = {0};
    for (const char *at = values; at <= values + strlen(values); at += strcspn(at, "<~") + 1) {
        sl_bytes text = {at, strcspn(at, "<~")};
        AUTO_BUFFER key = {0};
        require(sl_sort_key_add(&key, type, text, nan_is_last), "%.*s", SL_SPAN(text));
        int order = sl_bytes_compare(sl_buffer_bytes(&last), sl_buffer_bytes(&key));
        require(at > values && at[-1] == '~' ? order == 0 : order < 0, "at %.*s", SL_SPAN(text));
        require(order == 0 || last.size == 0 ||
                    !sl_bytes_start_with(sl_buffer_bytes(&key), sl_buffer_bytes(&last)),
                "%.*s starts with the key before it", SL_SPAN(text));
        last.size = 0;
        sl_buffer_add(&last, sl_buffer_bytes(&key));
    }
}

TEST(sort_keys_follow_spanners_order) {
    expect_order(SL_TYPE_INT64, "-9223372036854775808<-10<-9<0<9<10<9223372036854775807", false);
    expect_order(SL_TYPE_FLOAT64, "NaN<-Infinity<-1e300<-5e-324<-0.0~0<5e-324<1.5<Infinity", false);
    expect_order(SL_TYPE_FLOAT64, "0<Infinity<NaN", true);
    expect_order(SL_TYPE_PG_NUMERIC,
                 "-1e40<-10<-1.55<-1.5~-1.50<-1<-0.09<0~-0.0<0.001<0.09<1<1.05<1.5<10~1e1<NaN",
                 true);
    expect_order(SL_TYPE_TIMESTAMP,
                 "0001-01-01T00:00:00Z<2026-01-01T01:00:00+01:00~2026-01-01T00:00:00Z<"
                 "2026-01-01T00:00:00.000000001Z<2026-01-01T00:00:00.1Z",
                 false);
    expect_order(SL_TYPE_STRING, "<\x01< <A<a<a <aa<b<é<\xEF\xBF\xBD<🏦", false);
    expect_order(SL_TYPE_BYTES, "<AA==<AAA=<AAAA<AAAAAA==<AQ==<aw==<0A==<+w==</w==", false);
    expect_order(SL_TYPE_BOOL, "false<true", false);
}

TEST(a_strict_comparison_with_the_bookmark_is_found_through_casts) {
    static const char *const strict[] = {"c>@bookmark", "c > TIMESTAMP( @Bookmark )",
                                         "CAST(@bookmark AS DATE) < c", "@bookmark::timestamptz<c",
                                         "c >= @bookmark AND d > /* x */ @bookmark"};
    static const char *const sound[] = {"c >= @bookmark", "a > 1 AND @bookmark <= c",
                                        "c <> @bookmark", "c >= CAST(@bookmark AS DATE) AND d < 5",
                                        "c >= @bookmark -- c > @bookmark"};
    static const char *const unused[] = {"c > '@bookmark'", "c > @bookmarks",
                                         "'''it's > @bookmark'''", "'\\' > @bookmark'"};
    for (size_t i = 0; i < SL_COUNT(strict); i++)
        require(sl_sql_bookmark_use(strict[i], false) == SL_BOOKMARK_STRICT, "%s", strict[i]);
    for (size_t i = 0; i < SL_COUNT(sound); i++)
        require(sl_sql_bookmark_use(sound[i], false) == SL_BOOKMARK_USED, "%s", sound[i]);
    for (size_t i = 0; i < SL_COUNT(unused); i++)
        require(sl_sql_bookmark_use(unused[i], false) == SL_BOOKMARK_UNUSED, "%s", unused[i]);
}

TEST(a_limit_is_found_unless_it_is_within_an_expression) {
    static const char *const cut[] = {
        "SELECT * FROM t limit 5",
        "SELECT a FROM t FETCH FIRST 5 ROWS ONLY",
        "SELECT f(a) FROM (SELECT * FROM t LIMIT 5)",
        "WITH a AS (SELECT 1), b AS (SELECT * FROM t LIMIT 5) SELECT * FROM b",
        "SELECT 1 UNION ALL (SELECT a FROM t LIMIT 5)",
        "SELECT * FROM t WHERE (a) ORDER BY a LIMIT @n"};
    static const char *const whole[] = {
        "SELECT t.limit, `limit`, 'LIMIT' FROM t -- LIMIT 5",
        "SELECT (SELECT b FROM u LIMIT 1) FROM t WHERE (a) AND EXISTS (SELECT 1 FROM u LIMIT 1)",
        "SELECT * FROM t, UNNEST(ARRAY(SELECT b FROM u LIMIT 2))"};
    for (size_t i = 0; i < SL_COUNT(cut); i++)
        assert_true(sl_sql_limits_rows(cut[i], false));
    for (size_t i = 0; i < SL_COUNT(whole); i++)
        assert_false(sl_sql_limits_rows(whole[i], false));
}

TEST(a_table_is_mentioned_only_by_its_whole_name) {
    assert_true(sl_sql_mentions("SELECT * FROM shop.`orders`", SL_LITERAL("Orders"), false));
    assert_false(sl_sql_mentions("SELECT 'Orders' FROM OldOrders", SL_LITERAL("Orders"), false));
}

static void expect_sql(sl_dialect dialect, const char *query, const char *expected) {
    static const char *const params[] = {"a=1", "p1=x"};
    sl_query_config config = {.query = query, .params = {params, 2}};
    sl_column column = {.name = SL_LITERAL("k`\"\\"), .type.code = SL_TYPE_INT64};
    SL_AUTO(sl_sql_free) sl_sql sql = {.config = &config, .dialect = dialect};
    expect_ok(sl_sql_rows(&sql, &(const sl_column *){&column}, 1, (sl_shard){.low = "5"}, &err),
              &err);
    expect_bytes(sl_text(sql.statement.sql), expected);
}

TEST(names_are_quoted_and_only_real_parameters_are_bound) {
    expect_sql(SL_DIALECT_GOOGLESQL, "SELECT @a, '@b', @@v FROM t@{FORCE_INDEX=i} ; # end",
               "SELECT * FROM (SELECT @a, '@b', @@v FROM t@{FORCE_INDEX=i}) AS q "
               "WHERE q.`k\\`\"\\\\` >= @spanline_low ORDER BY q.`k\\`\"\\\\`");
    expect_sql(SL_DIALECT_POSTGRESQL, "SELECT @a, $1, @A, price$1, $x$@b$x$, 'c:\\' -- end",
               "SELECT * FROM (SELECT $1, $2, $1, price$1, $x$@b$x$, 'c:\\') AS q "
               "WHERE q.\"k`\"\"\\\" >= $3 ORDER BY q.\"k`\"\"\\\" NULLS FIRST");
}

static void expect_postgresql(const char *query, const char *inner) {
    SL_AUTO_FREE char *whole = sl_format(
        "SELECT * FROM (%s) AS q WHERE q.\"k`\"\"\\\" >= $2 ORDER BY q.\"k`\"\"\\\" NULLS FIRST",
        inner);
    expect_sql(SL_DIALECT_POSTGRESQL, query, whole);
}

TEST(postgresql_means_the_same_within_the_wrapper) {
    expect_postgresql("SELECT x<@j, s^@t, x@>j, y<@a", "SELECT x<@j, s^@t, x@>j, y<$1");
    expect_postgresql("SELECT 1 LIMIT@a", "SELECT 1 LIMIT $1");
    expect_postgresql("SELECT /* a /* b */ @c ' */ @a", "SELECT /* a /* b */ @c ' */ $1");
    expect_postgresql("SELECT E'a''b\\' @c', @a", "SELECT E'a''b\\' @c', $1");
    expect_postgresql("SELECT 1 -- c\r+ @a", "SELECT 1 -- c\r+ $1");
}

/* `marked` has a | where the body starts. */
static void expect_body(bool is_postgresql, const char *marked) {
    int at = (int)strcspn(marked, "|");
    SL_AUTO_FREE char *query = sl_format("%.*s%s", at, marked, marked + at + 1);
    require(sl_sql_body(query, is_postgresql) == query + at, "%s", marked);
}

TEST(hints_and_the_with_list_are_told_from_the_body) {
    expect_body(false, "| -- WITH\nSELECT (1) FROM t@{FORCE_INDEX=i}");
    expect_body(false, "|/*@ a comment here */ SELECT 1");
    expect_body(false, "# why\n@{A='}', B=2} |SELECT 1");
    expect_body(false, "@{A=1}with a AS (SELECT (1), ')'), `b)` AS (SELECT 2) -- )\n|(SELECT 3) "
                       "UNION ALL (SELECT 4)");
    expect_body(false, "|WITH a AS (SELECT 1");
    expect_body(true, "/* why */ /*@ A=1 */ |SELECT /*@ B=2 */ 1");
    expect_body(true, "WITH RECURSIVE a(x, y) AS NOT MATERIALIZED (SELECT 1, 2) |SELECT * FROM a");
}

/* Checkpoints ----------------------------------------------------------------------------------*/

static sl_checkpoint *begin(sl_beginning beginning) {
    sl_checkpoint *checkpoint = sl_checkpoint_begin(&beginning);
    checkpoint->header.source = sl_strdup("s");
    checkpoint->header.sink_type = sl_strdup("t");
    sl_children_free(&beginning.scans);
    return checkpoint;
}

static sl_checkpoint *one_scan(void) {
    sl_beginning beginning = {.start = 1};
    sl_buffer_add_char(&sl_children_add(&beginning.scans, SL_LITERAL("q"))->cursor, '=');
    return begin(beginning);
}

/* True if the row was new. */
static bool apply_row(sl_checkpoint *checkpoint, sl_time time, const char *cursor,
                      uint64_t identity) {
    SL_AUTO(sl_progress_events_free) sl_progress_events events = {0};
    sl_progress_event event = {.kind = SL_EVENT_ROW,
                               .partition = sl_progress_events_add_partition(&events, "q"),
                               .time = time,
                               .identity = {identity, identity * 0x9E3779B97F4A7C15}};
    sl_progress_events_set_cursor(&events, &event, sl_text(cursor));
    *SL_PUSH(&events.all) = event;
    bool is_new;
    expect_ok(sl_checkpoint_apply(checkpoint, &events, &is_new, &err), &err);
    return is_new;
}

/* Commits to *stored, and gives the bytes that took. */
static size_t commit(sl_checkpoint *checkpoint, sl_entries *stored) {
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    sl_checkpoint_encode_changes(checkpoint, &changes);
    size_t bytes = 0;
    SL_FOR_EACH (entry, &changes.all) {
        assert_true(entry->value.size <= 256 << 10);
        bytes += entry->value.size;
        sl_entries_put(stored, entry->key, entry->value);
    }
    return bytes;
}

TEST(many_ties_are_stored_in_parts_once_and_deleted_when_the_cursor_moves) {
    enum { TIES = 40000 };
    AUTO_CHECKPOINT *checkpoint = one_scan();
    SL_AUTO(sl_entries_free) sl_entries stored = {0};
    for (uint64_t row = 1; row <= TIES; row++)
        assert_true(apply_row(checkpoint, 2, "=a", row));
    assert_true(commit(checkpoint, &stored) > TIES * sizeof(sl_identity));
    assert_false(apply_row(checkpoint, 3, "=a", 0));
    assert_in_range(commit(checkpoint, &stored), 1, 200);

    AUTO_CHECKPOINT *read;
    expect_ok(sl_checkpoint_decode(&stored, &read, &err), &err);
    assert_int_equal(read->low_watermark, 3);
    for (uint64_t row = 1; row <= TIES + 1; row++)
        assert_int_equal(apply_row(read, 4, "=a", row), row > TIES);
    assert_true(apply_row(read, 4, "=b", 1));
    commit(read, &stored);
    assert_null(sl_entries_find(&stored, SL_LITERAL("passed/2/q"))->value.data);
    AUTO_CHECKPOINT *again;
    expect_ok(sl_checkpoint_decode(&stored, &again, &err), &err);
    assert_false(apply_row(again, 5, "=a", TIES + 2));
}

TEST(a_page_of_ties_costs_the_same_however_many_came_before) {
    enum { PAGES = 100, PAGE_ROWS = 1000, PAGE_BYTES = PAGE_ROWS * sizeof(sl_identity) };
    AUTO_CHECKPOINT *checkpoint = one_scan();
    SL_AUTO(sl_entries_free) sl_entries stored = {0};
    for (uint64_t row = 1; row <= (uint64_t)PAGES * PAGE_ROWS; row++) {
        assert_true(apply_row(checkpoint, 2, "=a", row));
        if (row % PAGE_ROWS == 0)
            assert_in_range(commit(checkpoint, &stored), PAGE_BYTES, 3 * PAGE_BYTES);
    }
    AUTO_CHECKPOINT *read;
    expect_ok(sl_checkpoint_decode(&stored, &read, &err), &err);
    assert_int_equal(sl_checkpoint_find(read, "q")->position.count, PAGES * PAGE_ROWS);
}

/* Sets grow, and give way to larger and smaller ones, with commits and restarts anywhere. */
static void follow_random_ties(void) {
    AUTO_CHECKPOINT *checkpoint = one_scan();
    SL_AUTO(sl_entries_free) sl_entries stored = {0};
    char cursor[] = "=a";
    uint64_t first = 1, end = 1;
    for (sl_time time = 2; time < 22; time++) {
        if (one_in(3)) {
            cursor[1]++;
            first = end = 1 + random_below(2);
        }
        for (uint64_t rows = one_in(2) ? 512 * random_below(5) : random_below(2000); rows > 0;
             rows--)
            assert_true(apply_row(checkpoint, time, cursor, end++));
        apply_row(checkpoint, time, cursor, 0);
        commit(checkpoint, &stored);

        AUTO_CHECKPOINT *read;
        expect_ok(sl_checkpoint_decode(&stored, &read, &err), &err);
        assert_int_equal(sl_checkpoint_find(read, "q")->position.count, end - first);
        for (uint64_t row = first; row < end; row += 97)
            assert_false(apply_row(read, time, cursor, row));
        if (one_in(4)) {
            sl_checkpoint_free(&checkpoint);
            checkpoint = read;
            read = NULL;
        }
    }
}

TEST(stored_ties_are_always_those_at_the_cursor) {
    for_each_seed(20, follow_random_ties);
}

TEST(a_scan_resumes_from_the_least_cursor_whatever_the_times) {
    AUTO_CHECKPOINT *first = one_scan(), *second = one_scan(), *third = one_scan();
    apply_row(first, 9, "=a", 1);
    apply_row(first, 9, "=a", 2);
    apply_row(second, 8, "=a", 2);
    apply_row(third, 2, "=b", 3);
    AUTO_CHECKPOINT *read_state =
        sl_scheduler_intersect((const sl_checkpoint *[]){third, first, second}, 3);
    assert_false(apply_row(read_state, 10, "=a", 2));
    assert_true(apply_row(read_state, 10, "=a", 1));
    assert_true(apply_row(read_state, 10, "=b", 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sort_keys_follow_spanners_order),
        cmocka_unit_test(a_strict_comparison_with_the_bookmark_is_found_through_casts),
        cmocka_unit_test(a_limit_is_found_unless_it_is_within_an_expression),
        cmocka_unit_test(a_table_is_mentioned_only_by_its_whole_name),
        cmocka_unit_test(names_are_quoted_and_only_real_parameters_are_bound),
        cmocka_unit_test(postgresql_means_the_same_within_the_wrapper),
        cmocka_unit_test(hints_and_the_with_list_are_told_from_the_body),
        cmocka_unit_test(many_ties_are_stored_in_parts_once_and_deleted_when_the_cursor_moves),
        cmocka_unit_test(a_page_of_ties_costs_the_same_however_many_came_before),
        SEEDED_TEST(stored_ties_are_always_those_at_the_cursor),
        cmocka_unit_test(a_scan_resumes_from_the_least_cursor_whatever_the_times),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
