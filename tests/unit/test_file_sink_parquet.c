/* The file sink's way from staged Avro to a finished Parquet file. */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/os/thread.h"
#include "fake_host.h"

#define HOUR INT64_C(3600000000)

static fake_host *parquet_host(void **state) {
    fake_host *host = *state;
    host->setup.flags |= SL_SETUP_PARQUET;
    return host;
}

static void write_records(fake_host *host, const char *table, int64_t first, int64_t count) {
    expect_ok(fake_write(host, table, first, count), &host->err);
}

/* Every commit then rolls every file. */
static void start_rolling(fake_host *host) {
    fake_set_number(host, "roll_interval", 0);
    fake_start(host);
}

/* The sink asks for a commit once a conversion has ended. */
static void await_conversion(fake_host *host) {
    for (host->flush_requested = false; !host->flush_requested; usleep(1000))
        write_records(host, "T", 0, 0);
}

/* Owns: the caller. */
static char *only_file(const fake_host *host, const char *pattern) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    assert_int_equal(files.count, 1);
    return sl_strdup(files.items[0]);
}

static void expect_all_finished(const fake_host *host, int64_t count) {
    fake_expect_records(host, "T/*", count);
    assert_int_equal(fake_count_dot_files(host), 0);
}

static void commits_go_on_during_a_conversion_and_progress_waits(void **state) {
    fake_host *host = parquet_host(state);
    fake_set_choice(host, "partition_by", "hour");
    host->complete_micros = host->watermark_micros = HOUR;
    start_rolling(host);
    host->is_holding = true;
    for (int64_t hour = 1; hour <= 3; hour++) {
        host->commit_micros = hour * HOUR + 1;
        write_records(host, "T", 10 * (hour - 1), 10);
        host->complete_micros = host->watermark_micros = (hour + 1) * HOUR;
        fake_commit(host);
        assert_int_equal(fake_count_files(host, "T/*/*/*"), 0);
        assert_int_equal(fake_watermark(host), HOUR);
    }

    host->is_holding = false;
    await_conversion(host);
    fake_commit(host);
    fake_expect_records(host, "T/*/*/*.parquet", 10);
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 1);
    assert_int_equal(fake_watermark(host), 2 * HOUR);

    await_conversion(host);
    fake_commit(host);
    fake_expect_records(host, "T/*/*/*.parquet", 30);
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 3);
    assert_int_equal(fake_watermark(host), 4 * HOUR);
    assert_int_equal(fake_count_files(host, "T/*/*/.bank*"), 0);
}

static void in_commit_order_the_files_of_a_commit_appear_together(void **state) {
    fake_host *host = parquet_host(state);
    host->setup.flags |= SL_SETUP_COMMIT_ORDER;
    fake_set_number(host, "roll_size", 1024);
    fake_start(host);
    write_records(host, "T", 0, 1000);
    write_records(host, "U", 0, 1);
    fake_commit(host);
    write_records(host, "U", 1, 1);
    await_conversion(host);
    assert_int_equal(fake_count_files(host, "[TU]/*"), 0);
    fake_commit(host);
    fake_expect_records(host, "T/*", 1000);
    fake_expect_records(host, "U/*", 1);

    /* Sealing converted files is no reason to roll the others. */
    write_records(host, "U", 2, 1);
    fake_stop(host);
    assert_int_equal(fake_count_files(host, "U/*"), 2);
}

enum { STAGED, CONVERTED, FLUSHED, SAVED, PUBLISHED, STEP_COUNT };

static void go_as_far_as(fake_host *host, int step) {
    fake_commit(host);
    if (step >= CONVERTED)
        await_conversion(host);
    if (step >= FLUSHED)
        expect_ok(fake_flush(host, false), &host->err);
    if (step >= SAVED)
        fake_save(host);
    if (step >= PUBLISHED)
        expect_ok(fake_publish(host), &host->err);
}

static void take_finished_files(const fake_host *host) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, "T/*");
    SL_FOR_EACH (path, &files) {
        SL_AUTO_FREE char *target = sl_format("%s/_taken%s", host->path, strrchr(*path, '/'));
        assert_int_equal(sl_rename_exclusively(*path, target, false), 0);
    }
}

static void a_file_appears_once_after_a_crash_although_files_are_taken_away(void **state) {
    fake_host *host = parquet_host(state);
    SL_AUTO_FREE char *taken = sl_format("%s/_taken", host->path);
    expect_ok(sl_make_directories(taken, &host->err), &host->err);
    for (int64_t step = 0; step < STEP_COUNT; step++) {
        start_rolling(host);
        write_records(host, "T", 10 * step, 10);
        go_as_far_as(host, (int)step);
        fake_close(host);
        take_finished_files(host);
        expect_ok(fake_check(host), &host->err);
        fake_start(host);
        take_finished_files(host);
        fake_expect_records(host, "_taken/*", 10 * (step + 1));
        assert_int_equal(fake_count_dot_files(host), 0);
        fake_stop(host);
    }
}

static void a_staged_file_that_outlives_its_publication_is_not_converted_again(void **state) {
    fake_host *host = parquet_host(state);
    start_rolling(host);
    write_records(host, "T", 0, 10);
    go_as_far_as(host, SAVED);
    fake_close(host);
    SL_AUTO_FREE char *draft = only_file(host, "T/.*.draft");
    assert_int_equal(unlink(draft), 0); /* As if it had been renamed and taken away. */
    fake_start(host);
    expect_all_finished(host, 0);
}

static void a_writer_that_was_frozen_in_a_conversion_publishes_nothing(void **state) {
    fake_host *host = parquet_host(state);
    start_rolling(host);
    write_records(host, "T", 0, 10);
    host->is_holding = true;
    fake_commit(host);
    while (fake_count_files(host, "T/.*.draft") == 0)
        usleep(1000);

    SL_AUTO(fake_peer_free) fake_host *successor = fake_peer_new(host, 0);
    successor->setup.is_clustered = false;
    successor->epoch = host->epoch;
    sl_buffer_add(&successor->note, sl_buffer_bytes(&host->note));
    fake_start(successor);
    fake_stop(successor);
    host->is_holding = false;
    await_conversion(host);
    assert_int_equal(fake_flush(host, false), SL_FATAL);
    fake_close(host);
    expect_all_finished(host, 10);
}

static void a_change_of_encoding_finishes_each_file_as_its_name_says(void **state) {
    fake_host *host = *state;
    const struct {
        uint64_t flags;
        sl_encoding encoding;
        const char *codec;
    } runs[] = {{0, SL_ENCODING_AVRO, "deflate"},
                {SL_SETUP_PARQUET, SL_ENCODING_AVRO, "zstandard"},
                {SL_SETUP_PARQUET, SL_ENCODING_AVRO, "null"},
                {0, SL_ENCODING_AVRO, "deflate"},
                {SL_SETUP_PARQUET, SL_ENCODING_AVRO, "snappy"},
                {0, SL_ENCODING_JSON, "null"},
                {SL_SETUP_PARQUET, SL_ENCODING_AVRO, "snappy"}};
    for (size_t i = 0; i < SL_COUNT(runs); i++) {
        host->setup.flags = runs[i].flags;
        host->setup.encoding = runs[i].encoding;
        fake_set_choice(host, "codec", runs[i].codec);
        fake_start(host);
        expect_all_finished(host, 10 * (int64_t)i);
        write_records(host, "T", 10 * (int64_t)i, 10);
        fake_commit(host);
        const char *version = runs[i].flags != 0 ? "\"oldest_reader\":2" : "\"oldest_reader\":1";
        assert_non_null(strstr(sl_buffer_text(&host->note), version));
        fake_close(host);
    }
    assert_int_equal(fake_count_files(host, "T/*.parquet"), 3);
    assert_int_equal(fake_count_files(host, "T/*.avro"), 2);
}

static void flip_a_bit(const char *path, off_t from_end) {
    SL_AUTO(sl_fd_close) int fd = open(path, O_RDWR | O_CLOEXEC);
    require(fd >= 0, "open %s", path);
    off_t offset = lseek(fd, -from_end, SEEK_END);
    char byte;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void a_damaged_staged_file_is_named_and_can_be_put_back(void **state) {
    fake_host *host = parquet_host(state);
    fake_set_choice(host, "codec", "null");
    fake_start(host);
    write_records(host, "T", 0, 100);
    fake_commit(host);
    SL_AUTO_FREE char *staged = only_file(host, "T/.*.parquet.staged");
    flip_a_bit(staged, 30);
    fake_expect_error(host, fake_flush(host, true), SL_FATAL, staged);
    fake_close(host);
    fake_expect_error(host, fake_open(host), SL_FATAL,
                      "is damaged. Put the original back, or write");
    assert_int_equal(fake_count_files(host, "T/*"), 0);
    flip_a_bit(staged, 30);
    fake_start(host);
    expect_all_finished(host, 100);
}

static void a_draft_that_is_removed_is_made_again(void **state) {
    fake_host *host = parquet_host(state);
    start_rolling(host);
    write_records(host, "T", 0, 10);
    go_as_far_as(host, CONVERTED);
    SL_AUTO_FREE char *draft = only_file(host, "T/.*.parquet.draft");
    assert_int_equal(unlink(draft), 0);
    fake_expect_error(host, fake_flush(host, false), SL_FATAL, "was removed while in progress");
    fake_close(host);
    fake_start(host);
    expect_all_finished(host, 10);
}

static void an_interrupted_stop_leaves_the_conversion_to_the_next_start(void **state) {
    fake_host *host = parquet_host(state);
    fake_start(host);
    write_records(host, "T", 0, 10);
    fake_commit(host);
    host->interrupted = true;
    fake_expect_error(host, fake_flush(host, true), SL_RETRY, "the next start does that");
    fake_close(host);
    fake_expect_error(host, fake_open(host), SL_RETRY, "interrupted");
    assert_int_equal(fake_count_files(host, "T/.*.draft"), 0);
    host->interrupted = false;
    fake_start(host);
    expect_all_finished(host, 10);
}

static void a_draft_that_is_removed_during_recovery_is_made_again(void **state) {
    fake_host *host = parquet_host(state);
    fake_start(host);
    write_records(host, "T", 0, 10);
    fake_commit(host);
    fake_close(host);
    expect_ok(fake_open(host), &host->err);
    SL_AUTO_FREE char *draft = only_file(host, "T/.*.parquet.draft");
    assert_int_equal(unlink(draft), 0);
    fake_expect_error(host, fake_flush(host, false), SL_FATAL, "was removed while in progress");
    fake_close(host);
    fake_start(host);
    expect_all_finished(host, 10);
}

static void a_schema_without_a_parquet_form_fails_before_the_commit(void **state) {
    fake_host *host = parquet_host(state);
    sl_schema twins = fake_schema;
    twins.json = SL_LITERAL("{\"type\":\"record\",\"name\":\"A\",\"fields\":["
                            "{\"name\":\"n\",\"type\":\"long\"},"
                            "{\"name\":\"n\",\"type\":\"string\"}]}");
    fake_start(host);
    write_records(host, "T", 0, 10);
    fake_commit(host);
    host->schema = &twins;
    fake_expect_error(host, fake_write(host, "T", 10, 1), SL_FATAL, "two fields of one name");
    fake_close(host);
    host->setup.flags = 0;
    fake_start(host);
    expect_all_finished(host, 10);
    write_records(host, "T", 10, 1);
    fake_stop(host);
}

static void a_large_record_is_refused_unless_it_can_be_converted(void **state) {
    fake_host *host = parquet_host(state);
    fake_start(host);
    host->pad_bytes = 17 << 20;
    write_records(host, "T", 0, 1);

    size_t too_many_bytes = (256 << 20) + 1;
    SL_AUTO_FREE char *value = calloc(1, too_many_bytes);
    sl_record record = {
        .table = SL_LITERAL("T"), .value = {value, too_many_bytes}, .schema = &fake_schema};
    expect_ok(fake_write_record(host, &record), &host->err);
    assert_int_equal(host->refused_count, 1);

    value[1] = 1; /* A length of -1. */
    record.value.size = host->pad_bytes;
    expect_ok(fake_write_record(host, &record), &host->err);
    assert_int_equal(host->refused_count, 2);
    fake_stop(host);
    expect_all_finished(host, 1);
}

static void the_largest_file_rolls_early_when_the_open_ones_are_too_much_for_a_stop(void **state) {
    fake_host *host = parquet_host(state);
    fake_set_number(host, "roll_size", 16 << 20);
    host->pad_bytes = 1 << 20;
    host->is_pad_random = true;
    fake_start(host);
    write_records(host, "U", 0, 10);
    write_records(host, "T", 0, 13);
    write_records(host, "V", 0, 10);
    fake_commit(host);
    await_conversion(host);
    fake_commit(host);
    fake_expect_records(host, "T/*", 13);
    assert_int_equal(fake_count_files(host, "[UV]/*"), 0);
}

/* The pause only gives a commit that does not wait the time to show that. */
static void *stop_holding_soon(void *state) {
    usleep(300000);
    ((fake_host *)state)->is_holding = false;
    return NULL;
}

static void a_commit_waits_once_the_queue_is_full(void **state) {
    fake_host *host = parquet_host(state);
    start_rolling(host);
    host->is_holding = true;
    write_records(host, "T", 0, 10);
    fake_commit(host);
    host->pad_bytes = 1 << 20;
    host->is_pad_random = true;
    for (int64_t number = 0; number < 255; number++)
        write_records(host, "U", number, 1);
    fake_commit(host);
    assert_int_equal(fake_count_files(host, "T/*"), 0);

    write_records(host, "U", 255, 1);
    pthread_t thread = sl_thread_start("release", stop_holding_soon, host);
    fake_commit(host);
    pthread_join(thread, NULL);
    fake_expect_records(host, "T/*", 10);
}

/* The most that the process has held since the last call. */
static long take_peak_mib(void) {
    SL_AUTO(sl_buffer_free) sl_buffer status = {0};
    sl_error err;
    expect_ok(sl_read_file("/proc/self/status", 1 << 20, &status, &err), &err);
    SL_AUTO(sl_fd_close) int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (write(fd, "5", 1) != 1)
        skip();
    return strtol(strstr(sl_buffer_text(&status), "VmHWM:") + strlen("VmHWM:"), NULL, 10) >> 10;
}

static void few_short_files_that_fill_a_row_group_are_converted_at_once(void **state) {
    /* So that freed buffers leave the process. A sanitizer's allocator keeps them, and says no. */
    if (mallopt(M_MMAP_THRESHOLD, 128 << 10) != 1 || mallinfo2().arena == 0)
        skip();
    fake_host *host = parquet_host(state);
    fake_start(host);
    static const char zeros[60000]; /* Each two are a record, and take 14 bytes in columns. */
    for (uint32_t table = 0; table < 16; table++) {
        SL_AUTO_FREE char *name = sl_format("T%u", table);
        sl_record rows = {.table = sl_text(name),
                          .table_index = table,
                          .value = {zeros, sizeof zeros},
                          .schema = &fake_schema};
        for (int i = 0; i < 36; i++)
            expect_ok(fake_write_record(host, &rows), &host->err);
    }
    take_peak_mib();
    long before_mib = take_peak_mib();
    fake_stop(host);
    long growth_mib = take_peak_mib() - before_mib;
    print_message("Memory grew by %ld MiB.\n", growth_mib);
    assert_in_range(growth_mib, 0, 128);
    assert_int_equal(fake_count_files(host, "T*/*"), 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_HOST_TEST(commits_go_on_during_a_conversion_and_progress_waits),
        FAKE_HOST_TEST(in_commit_order_the_files_of_a_commit_appear_together),
        FAKE_HOST_TEST(a_file_appears_once_after_a_crash_although_files_are_taken_away),
        FAKE_HOST_TEST(a_staged_file_that_outlives_its_publication_is_not_converted_again),
        FAKE_HOST_TEST(a_writer_that_was_frozen_in_a_conversion_publishes_nothing),
        FAKE_HOST_TEST(a_change_of_encoding_finishes_each_file_as_its_name_says),
        FAKE_HOST_TEST(a_damaged_staged_file_is_named_and_can_be_put_back),
        FAKE_HOST_TEST(a_draft_that_is_removed_is_made_again),
        FAKE_HOST_TEST(an_interrupted_stop_leaves_the_conversion_to_the_next_start),
        FAKE_HOST_TEST(a_draft_that_is_removed_during_recovery_is_made_again),
        FAKE_HOST_TEST(a_schema_without_a_parquet_form_fails_before_the_commit),
        FAKE_HOST_TEST(a_large_record_is_refused_unless_it_can_be_converted),
        FAKE_HOST_TEST(the_largest_file_rolls_early_when_the_open_ones_are_too_much_for_a_stop),
        FAKE_HOST_TEST(a_commit_waits_once_the_queue_is_full),
        FAKE_HOST_TEST(few_short_files_that_fill_a_row_group_are_converted_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
