/* What the file sink writes: names, containers and rolling. */
#include <sys/stat.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "fake_host.h"

static void write_ok(fake_host *host, const char *table, int64_t first, int64_t count) {
    assert_int_equal(fake_write(host, table, first, count), SL_OK);
}

static bool file_contains(const fake_host *host, const char *pattern, sl_bytes part) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error err;
    assert_int_equal(files.count, 1);
    assert_int_equal(sl_read_file(files.items[0], 1 << 24, &contents, &err), SL_OK);
    return memmem(contents.data, contents.size, part.data, part.size) != NULL;
}

static void a_file_has_a_dot_until_a_clean_stop_finishes_it(void **state) {
    fake_host *host = *state;
    host->setup.task = 3;
    fake_start(host);
    write_ok(host, "audit.Events", 0, 10);
    fake_commit(host);
    assert_int_equal(fake_count_files(host, "audit.Events/.bank.lake.3.000000000000.1.avro"), 1);
    assert_int_equal(fake_count_files(host, "*/*"), 0);
    fake_stop(host);
    fake_expect_records(host, "audit.Events/bank.lake.3.000000000000.1.avro", 10);
    assert_int_equal(fake_count_dot_files(host), 0);
}

static void a_run_without_records_writes_no_file(void **state) {
    fake_host *host = *state;
    fake_start(host);
    sl_record tombstone = {.table = SL_LITERAL("T"), .schema = &fake_schema};
    assert_int_equal(fake_write_record(host, &tombstone), SL_OK);
    fake_stop(host);
    assert_int_equal(fake_count_files(host, "[!_]*"), 0);
}

/* avro-c lacks zstandard, which the reader's tests cover. */
static void avro_c_reads_each_codec_across_many_blocks(void **state) {
    fake_host *host = *state;
    const char *const codecs[] = {"null", "snappy", "deflate"};
    for (size_t i = 0; i < SL_COUNT(codecs); i++) {
        fake_set_choice(host, "codec", codecs[i]);
        fake_start(host);
        write_ok(host, codecs[i], 0, 10000);
        fake_stop(host);
        SL_AUTO_FREE char *pattern = sl_format("%s/*", codecs[i]);
        fake_expect_records(host, pattern, 10000);
        assert_true(file_contains(host, pattern, sl_text(codecs[i])));
    }
}

static void the_header_has_the_whole_schema_and_snappy_by_default(void **state) {
    fake_host *host = *state;
    fake_start(host);
    write_ok(host, "T", 0, 1);
    fake_stop(host);
    assert_true(file_contains(host, "T/*", fake_schema.json));
    assert_true(file_contains(host, "T/*", SL_LITERAL("snappy")));
}

static void files_with_the_same_records_differ_in_their_sync_marker(void **state) {
    fake_host *host = *state;
    fake_start(host);
    write_ok(host, "A", 0, 1);
    write_ok(host, "B", 0, 1);
    fake_stop(host);
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, "A/*");
    SL_AUTO(sl_buffer_free) sl_buffer a = {0};
    assert_int_equal(sl_read_file(files.items[0], 4096, &a, &host->err), SL_OK);
    assert_false(file_contains(host, "B/*", sl_bytes_after(sl_buffer_bytes(&a), a.size - 16)));
}

static void a_record_larger_than_a_block_keeps_its_place(void **state) {
    fake_host *host = *state;
    for (sl_encoding encoding = SL_ENCODING_AVRO; encoding <= SL_ENCODING_JSON; encoding++) {
        host->setup.encoding = encoding;
        fake_start(host);
        for (int64_t n = 0; n < 5; n++) {
            host->pad_bytes = n % 2 == 0 ? 10 : 3 << 20;
            write_ok(host, "T", n, 1);
        }
        fake_stop(host);
    }
    fake_expect_records(host, "T/*.avro", 5);
    fake_expect_records(host, "T/*.jsonl", 5);
}

static void json_refuses_a_codec_other_than_null(void **state) {
    fake_host *host = *state;
    host->setup.encoding = SL_ENCODING_JSON;
    fake_set_choice(host, "codec", "snappy");
    fake_expect_error(host, host->plugin->validate(&host->setup, &host->err), SL_FATAL,
                      "codec: \"snappy\" applies only to Avro");
    fake_set_choice(host, "codec", "null");
    assert_int_equal(host->plugin->validate(&host->setup, &host->err), SL_OK);
    assert_int_equal(fake_open(host), SL_OK);
}

static void files_roll_close_to_roll_size_and_sort_in_written_order(void **state) {
    fake_host *host = *state;
    fake_set_choice(host, "codec", "null");
    fake_set_number(host, "roll_size", 2048);
    fake_start(host);
    write_ok(host, "T", 0, 1500);
    fake_commit(host);
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, "T/*");
    assert_true(files.count > 10);
    for (size_t i = 0; i < files.count; i++) {
        struct stat info;
        assert_int_equal(stat(files.items[i], &info), 0);
        assert_in_range(info.st_size, 2048, 2048 + 256);
    }
    fake_stop(host);
    fake_expect_records(host, "T/*", 1500);
}

static void a_quiet_file_rolls_once_it_is_old_enough(void **state) {
    fake_host *host = *state;
    fake_set_number(host, "roll_interval", 50);
    fake_start(host);
    int64_t started_ms = sl_clock_ms();
    write_ok(host, "T", 0, 3);
    while (fake_count_files(host, "T/*") == 0) {
        assert_true(sl_clock_ms() - started_ms < 30000);
        fake_commit(host);
    }
    assert_true(sl_clock_ms() - started_ms >= 50);
    fake_expect_records(host, "T/*", 3);
}

static void only_a_different_schema_rolls_the_file(void **state) {
    fake_host *host = *state;
    sl_schema twin = fake_schema, retyped = fake_other_schema;
    retyped.fingerprint = fake_schema.fingerprint;
    const sl_schema *schemas[] = {&fake_schema, &twin, &fake_other_schema, &fake_schema, &retyped};
    fake_start(host);
    for (size_t i = 0; i < SL_COUNT(schemas); i++) {
        host->schema = schemas[i];
        write_ok(host, "T", (int64_t)i, 1);
    }
    fake_stop(host);
    assert_int_equal(fake_count_files(host, "T/*"), 4);
    fake_expect_records(host, "T/*.000000000000.*", 2);
    assert_true(file_contains(host, "T/*.000000000001.*", fake_other_schema.json));
    fake_expect_records(host, "T/*", 5);
}

static void any_table_name_becomes_one_safe_directory(void **state) {
    fake_host *host = *state;
    const char *const names[][2] = {
        {"..", "%2E."},     {"../up", "%2E.%2Fup"}, {"/abs", "%2Fabs"},
        {"_tmp", "%5Ftmp"}, {"a b\n", "a%20b%0A"},  {"50%", "50%25"},
        {"", "%"},          {"Größe", "Größe"},     {"\xFF\xC2\x85", "%FF%C2%85"},
        {"a~b", "a%7Eb"}};
    fake_start(host);
    for (size_t i = 0; i < SL_COUNT(names); i++)
        write_ok(host, names[i][0], 0, 2);
    fake_commit(host);
    fake_close(host); /* So that each name also passes through the note. */
    fake_start(host);
    for (size_t i = 0; i < SL_COUNT(names); i++) {
        SL_AUTO_FREE char *pattern = sl_format("%s/*", names[i][1]);
        fake_expect_records(host, pattern, 2);
    }
}

static void tables_stay_apart_from_each_other_and_from_the_sinks_own_folders(void **state) {
    fake_host *host = *state;
    const char *const names[][2] = {{"events", "events"},
                                    {"Events", "Events"},
                                    {"a.b", "a.b"},
                                    {"a_b", "a_b"},
                                    {"a/b", "a%2Fb"},
                                    {"a%2Fb", "a%252Fb"},
                                    {"_replays", "%5Freplays"},
                                    {"_spanline", "%5Fspanline"},
                                    {"%5Fspanline", "%255Fspanline"},
                                    {"events/ds=2024-05-01", "events%2Fds%3D2024-05-01"}};
    fake_start(host);
    for (size_t i = 0; i < SL_COUNT(names); i++)
        write_ok(host, names[i][0], 0, 2);
    fake_stop(host);
    for (size_t i = 0; i < SL_COUNT(names); i++) {
        SL_AUTO_FREE char *pattern = sl_format("%s/*", names[i][1]);
        fake_expect_records(host, pattern, 2);
    }
}

static void overlong_names_that_differ_at_their_end_stay_apart(void **state) {
    fake_host *host = *state;
    SL_AUTO_FREE char *first = sl_format("%0300d", 1);
    SL_AUTO_FREE char *second = sl_format("%0300d", 2);
    SL_AUTO_FREE char *spaces = sl_format("%64s", "");
    host->setup.connector = host->setup.sink = spaces;
    host->setup.task = UINT32_MAX;
    host->epoch = INT64_MAX - 2;
    fake_start(host);
    write_ok(host, first, 0, 1);
    write_ok(host, second, 1, 1);
    fake_commit(host);
    fake_close(host);
    fake_start(host);
    assert_int_equal(fake_count_files(host, "000*~*"), 2);
    fake_expect_records(host, "*/*.000000000000.*", 1);
}

static void writers_with_similar_names_share_a_path_in_peace(void **state) {
    fake_host *host = *state;
    const struct {
        const char *connector, *sink;
        uint32_t task;
    } writers[] = {{"a.b", "c", 1}, {"a", "b.c", 1}, {"a", "b", 1}, {"a", "b", 10}, {".a", "b", 1}};
    for (size_t i = 0; i < SL_COUNT(writers); i++) {
        host->setup.connector = writers[i].connector;
        host->setup.sink = writers[i].sink;
        host->setup.task = writers[i].task;
        host->note.size = host->epoch = 0;
        fake_start(host);
        write_ok(host, "T", 0, 1);
        fake_commit(host);
        fake_close(host);
    }
    assert_int_equal(fake_count_dot_files(host), SL_COUNT(writers));
}

static void a_directory_that_was_taken_away_is_made_again(void **state) {
    fake_host *host = *state;
    fake_start(host);
    write_ok(host, "T", 7, 1);
    fake_stop(host);
    SL_AUTO_FREE char *directory = sl_format("%s/T", host->path);
    remove_tree(directory);
    fake_start(host);
    write_ok(host, "T", 0, 1);
    fake_stop(host);
    fake_expect_records(host, "T/bank.lake.0.000000000001.2.avro", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_HOST_TEST(a_file_has_a_dot_until_a_clean_stop_finishes_it),
        FAKE_HOST_TEST(a_run_without_records_writes_no_file),
        FAKE_HOST_TEST(avro_c_reads_each_codec_across_many_blocks),
        FAKE_HOST_TEST(the_header_has_the_whole_schema_and_snappy_by_default),
        FAKE_HOST_TEST(files_with_the_same_records_differ_in_their_sync_marker),
        FAKE_HOST_TEST(a_record_larger_than_a_block_keeps_its_place),
        FAKE_HOST_TEST(json_refuses_a_codec_other_than_null),
        FAKE_HOST_TEST(files_roll_close_to_roll_size_and_sort_in_written_order),
        FAKE_HOST_TEST(a_quiet_file_rolls_once_it_is_old_enough),
        FAKE_HOST_TEST(only_a_different_schema_rolls_the_file),
        FAKE_HOST_TEST(any_table_name_becomes_one_safe_directory),
        FAKE_HOST_TEST(tables_stay_apart_from_each_other_and_from_the_sinks_own_folders),
        FAKE_HOST_TEST(overlong_names_that_differ_at_their_end_stay_apart),
        FAKE_HOST_TEST(writers_with_similar_names_share_a_path_in_peace),
        FAKE_HOST_TEST(a_directory_that_was_taken_away_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
