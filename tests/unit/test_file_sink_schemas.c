/* Records of several schemas that interleave: first the spans alone, then the real files. */
#include "base/os/file.h"
#include "fake_host.h"
#include "file/rules/schema_spans.h"

enum { MAX_RECORDS = 4000, MAX_ROWS = 48, MAX_VERSIONS = 40, VERSION_MICROS = 100 };

/* Histories ------------------------------------------------------------------------------------*/

typedef struct change {
    size_t row, version;
    int64_t micros;
} change;

typedef struct history {
    change changes[MAX_RECORDS];
    size_t count;
} history;

/* Each row is a partition of its own, which starts in any version and goes at its own pace. Times
 * repeat. If `erratic`, a schema has nothing to do with the time. */
static void make_history(history *made, size_t count, size_t versions, bool erratic) {
    int64_t end_micros = (int64_t)versions * VERSION_MICROS - 1, clocks[MAX_ROWS];
    size_t rows = 1 + random_below(MAX_ROWS);
    for (size_t row = 0; row < rows; row++)
        clocks[row] = random_between(0, end_micros);
    for (made->count = 0; made->count < count; made->count++) {
        size_t row = random_below(rows);
        int64_t next_micros = clocks[row] + random_between(0, (int64_t)row % 4);
        int64_t micros = clocks[row] = SL_MIN(next_micros, end_micros);
        size_t version = erratic ? random_below(versions) : (size_t)micros / VERSION_MICROS;
        made->changes[made->count] = (change){row, version, micros};
    }
}

/* The spans ------------------------------------------------------------------------------------*/

/* Numbers files as the writer does. Expects each row's changes in order and one schema in a file.
 * Versions that are `period` apart share a schema, as when a column is added and dropped again. */
static size_t count_files(const history *past, size_t period, size_t records_per_roll) {
    sl_schema schemas[MAX_VERSIONS];
    for (size_t i = 0; i < MAX_VERSIONS; i++)
        schemas[i] = (sl_schema){.fingerprint = i};
    SL_AUTO(schema_spans_free) schema_spans list = {0};
    const sl_schema *open[SCHEMA_SPANS_MAX] = {0};
    size_t first_number = 0, last_number_of[MAX_ROWS] = {0}, files = 0;
    for (size_t i = 0; i < past->count; i++) {
        const change *next = &past->changes[i];
        const sl_schema *schema = &schemas[next->version % period];
        bool rolls = i % records_per_roll == 0;
        if (rolls)
            schema_spans_roll(&list);
        placement place = schema_spans_place(&list, schema, next->micros);
        if (rolls || place.spans_moved) {
            first_number += SCHEMA_SPANS_MAX;
            memset(open, 0, sizeof open);
        }
        assert_in_range(place.span, 0, list.count - 1);
        assert_ptr_equal(list.spans[place.span].schema, schema);
        assert_true(open[place.span] == NULL || open[place.span] == schema);
        files += open[place.span] == NULL;
        open[place.span] = schema;
        assert_true(first_number + place.span >= last_number_of[next->row]);
        last_number_of[next->row] = first_number + place.span;
    }
    return files;
}

static void try_any_history(void) {
    static history past;
    make_history(&past, 1000, 1 + random_below(MAX_VERSIONS), one_in(2));
    count_files(&past, 1 + random_below(MAX_VERSIONS), 1 + random_below(2000));
}

TEST(each_rows_changes_stay_in_order_whatever_the_schemas) {
    for_each_seed(500, try_any_history);
}

static void try_steady_history(void) {
    static history past;
    size_t versions = 1 + random_below(8), rolls = 1 + random_below(4);
    make_history(&past, MAX_RECORDS, versions, false);
    size_t files = count_files(&past, one_in(2) ? 2 : versions, MAX_RECORDS / rolls + 1);
    /* At worst the versions turn up newest first, and each seals those before it. */
    assert_in_range(files, 1, versions * (versions - 1) / 2 + versions * rolls);
}

TEST(the_number_of_files_follows_the_versions_and_not_the_records) {
    for_each_seed(500, try_steady_history);
}

TEST(spans_that_every_partition_has_left_are_forgotten) {
    SL_AUTO(schema_spans_free) schema_spans list = {0};
    schema_spans_place(&list, &fake_schema, 1);
    schema_spans_place(&list, &fake_other_schema, 2);
    schema_spans_roll(&list);
    assert_int_equal(schema_spans_place(&list, &fake_other_schema, 3).span, 1);
    schema_spans_roll(&list);
    assert_int_equal(schema_spans_place(&list, &fake_other_schema, 4).span, 0);
}

TEST(partitions_that_lag_keep_their_spans_while_a_leader_fills_the_timeline) {
    sl_schema schemas[3 * SCHEMA_SPANS_MAX];
    SL_AUTO(schema_spans_free) schema_spans list = {0};
    for (size_t i = 0; i < SL_COUNT(schemas); i++) {
        schemas[i] = (sl_schema){.fingerprint = i};
        schema_spans_place(&list, &schemas[i], (int64_t)i);
        for (size_t lagging = 0; lagging < SL_MIN(i, 2); lagging++)
            assert_false(
                schema_spans_place(&list, &schemas[lagging], (int64_t)lagging).spans_moved);
    }
}

/* The files ------------------------------------------------------------------------------------*/

static const sl_schema *schema_of(const change *made) {
    return made->version % 2 == 0 ? &fake_schema : &fake_other_schema;
}

static void write_change(fake_host *host, const history *past, size_t number) {
    host->schema = schema_of(&past->changes[number]);
    host->commit_micros = past->changes[number].micros;
    expect_ok(fake_write(host, "T", (int64_t)number, 1), &host->err);
}

static void expect_header(const char *path, const sl_schema *schema) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error err;
    expect_ok(sl_read_file(path, 1 << 24, &contents, &err), &err);
    assert_non_null(memmem(contents.data, contents.size, schema->json.data, schema->json.size));
}

/* The finished files hold a first part of each row's changes, in order. Returns how many. */
static size_t expect_rows_in_order(const fake_host *host, const history *past) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, "T/*");
    size_t next_of_row[MAX_ROWS] = {0}, count = 0;
    SL_FOR_EACH (path, &files) {
        number_list numbers = {0};
        fake_read_numbers(*path, &numbers);
        const sl_schema *schema = schema_of(&past->changes[numbers.items[0]]);
        if (host->setup.encoding == SL_ENCODING_AVRO)
            expect_header(*path, schema);
        SL_FOR_EACH (number, &numbers) {
            size_t row = past->changes[*number].row, *next = &next_of_row[row];
            while (*next < past->count && past->changes[*next].row != row)
                ++*next;
            assert_int_equal(*number, (*next)++);
            assert_ptr_equal(schema_of(&past->changes[*number]), schema);
        }
        count += numbers.count;
        free(numbers.items);
    }
    return count;
}

static void try_crashes(void) {
    void *state;
    fake_host_set_up(&state);
    fake_host *host = state;
    host->setup.encoding = one_in(2) ? SL_ENCODING_AVRO : SL_ENCODING_JSON;
    fake_set_choice(host, "codec", "null");
    fake_set_number(host, "roll_size", one_in(2) ? 2048 : 1 << 20);
    static history past;
    make_history(&past, 400, 4, false);

    fake_start(host);
    for (size_t saved = 0, written = 0; saved < past.count;) {
        for (size_t left = random_below(120); left > 0 && written < past.count; left--)
            write_change(host, &past, written++);
        size_t steps = random_below(8); /* Of a commit's three, before a crash. */
        if (steps >= 1)
            expect_ok(fake_flush(host, false), &host->err);
        if (steps >= 2) {
            fake_save(host);
            saved = written;
        }
        if (steps >= 3)
            expect_ok(fake_publish(host), &host->err);
        if (steps <= 3) {
            fake_close(host);
            fake_start(host);
            written = saved;
        }
        assert_in_range(expect_rows_in_order(host, &past), 0, saved);
    }
    fake_stop(host);
    assert_int_equal(expect_rows_in_order(host, &past), past.count);
    assert_int_equal(fake_count_dot_files(host), 0);
    fake_host_tear_down(&state);
}

TEST(files_give_each_rows_changes_once_and_in_order_through_crashes) {
    for_each_seed(12, try_crashes);
}

static void two_partitions_on_either_side_of_a_change_fill_one_file_each(void **state) {
    fake_host *host = *state;
    static history past = {.count = 1000};
    fake_start(host);
    for (size_t i = 0; i < past.count; i++) {
        size_t ahead = (i + 1) % 2;
        past.changes[i] = (change){ahead, ahead, (int64_t)(i + ahead * past.count)};
        write_change(host, &past, i);
        if (i % 400 == 0)
            fake_commit(host);
    }
    fake_stop(host);
    assert_int_equal(expect_rows_in_order(host, &past), past.count);
    /* And one for the record that came before the older schema was known. */
    assert_int_equal(fake_count_files(host, "T/*"), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(each_rows_changes_stay_in_order_whatever_the_schemas),
        SEEDED_TEST(the_number_of_files_follows_the_versions_and_not_the_records),
        cmocka_unit_test(spans_that_every_partition_has_left_are_forgotten),
        cmocka_unit_test(partitions_that_lag_keep_their_spans_while_a_leader_fills_the_timeline),
        SEEDED_TEST(files_give_each_rows_changes_once_and_in_order_through_crashes),
        FAKE_HOST_TEST(two_partitions_on_either_side_of_a_change_fill_one_file_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
