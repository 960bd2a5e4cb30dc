/* Commit time in the lake: folders by day and hour, their _SUCCESS, and the watermark. */
#include <glob.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "fake_host.h"

#define HOUR_MICROS INT64_C(3600000000)
#define MIDNIGHT_MICROS INT64_C(1767312000000000) /* 2026-01-02 */

static int64_t at_hour(int64_t hour) {
    return MIDNIGHT_MICROS + hour * HOUR_MICROS;
}

static void write_at(fake_host *host, const char *table, int64_t micros, int64_t number) {
    host->commit_micros = micros;
    expect_ok(fake_write(host, table, number, 1), &host->err);
}

static void commit_at(fake_host *host, int64_t complete_micros) {
    host->complete_micros = complete_micros;
    fake_commit(host);
}

static size_t count_descriptors(void) {
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void start_by(fake_host *host, const char *partitioning) {
    fake_set_choice(host, "partition_by", partitioning);
    fake_start(host);
}

static void a_folder_is_finished_and_marked_when_its_last_microsecond_is_covered(void **state) {
    fake_host *host = *state;
    start_by(host, "hour");
    write_at(host, "T", at_hour(4) - 1, 0);
    write_at(host, "T", at_hour(4), 1);
    commit_at(host, at_hour(4) - 1);
    assert_int_equal(fake_count_files(host, "T/*/*/*"), 0);

    commit_at(host, at_hour(4));
    fake_expect_records(host, "T/ds=2026-01-02/hour=03/*.avro", 1);
    assert_int_equal(fake_count_files(host, "T/ds=2026-01-02/hour=03/_SUCCESS"), 1);
    assert_int_equal(fake_count_files(host, "T/ds=2026-01-02/hour=04/*"), 0);
    fake_stop(host);
    fake_expect_records(host, "T/*/*/*.avro", 2);
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 1);
}

static void a_crash_before_publishing_leaves_the_mark_to_the_next_run(void **state) {
    fake_host *host = *state;
    start_by(host, "day");
    write_at(host, "T", at_hour(23), 0);
    commit_at(host, at_hour(23));
    host->complete_micros = at_hour(24);
    expect_ok(fake_flush(host, false), &host->err);
    fake_save(host);
    fake_close(host);
    assert_int_equal(fake_count_files(host, "T/*/*"), 0);

    fake_start(host);
    fake_expect_records(host, "T/ds=2026-01-02/*.avro", 1);
    assert_int_equal(fake_count_files(host, "T/ds=2026-01-02/_SUCCESS"), 1);
    assert_int_equal(fake_count_files(host, "_spanline/*/unmarked/*/*"), 0);
}

static void run_task(fake_host *host, uint32_t task, int64_t complete_micros) {
    host->setup.task = task;
    host->note.size = 0;
    host->complete_micros = complete_micros;
    start_by(host, "hour");
}

static void the_last_task_to_pass_marks_the_others_folders(void **state) {
    fake_host *host = *state;
    host->setup.task_count = 3;
    run_task(host, 0, 0);
    write_at(host, "T", at_hour(1), 0);
    write_at(host, "T", at_hour(2), 1);
    commit_at(host, at_hour(5));
    fake_stop(host);
    run_task(host, 1, at_hour(5));
    fake_stop(host);
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 0);

    run_task(host, 2, at_hour(2));
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 1);
    commit_at(host, at_hour(3));
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 2);
    assert_int_equal(fake_count_files(host, "_spanline/*/passed/*/*"), 3);
}

static void a_thousand_tables_that_are_days_apart_keep_to_the_bounds(void **state) {
    enum { TABLES = 1000, DAYS = 6, MOST_IN_PROGRESS = TABLES + 4096, DESCRIPTORS = 16 };
    fake_host *host = *state;
    fake_set_number(host, "max_open_files", DESCRIPTORS);
    start_by(host, "day");
    size_t descriptors_before = count_descriptors();
    for (int64_t day = 0; day < DAYS; day++) {
        for (int table = 0; table < TABLES; table++) {
            SL_AUTO_FREE char *name = sl_format("T%d", table);
            write_at(host, name, at_hour(24 * (DAYS - 1 - day)), DAYS - 1 - day);
        }
        fake_commit(host);
        assert_in_range(fake_count_files(host, "T*/*/.*.avro"), 1, MOST_IN_PROGRESS);
        assert_in_range(count_descriptors() - descriptors_before, 0, DESCRIPTORS);
    }
    commit_at(host, at_hour((int64_t)24 * DAYS));
    assert_int_equal(fake_count_files(host, "T*/*/_SUCCESS"), TABLES * DAYS);
    fake_expect_records(host, "T0/*/*.avro", DAYS);
    fake_expect_records(host, "T999/*/*.avro", DAYS);
}

static void a_report_of_an_hour_alone_counts(void **state) {
    fake_host *host = *state;
    SL_AUTO_FREE char *folder = sl_format("%s/_spanline/bank.lake/passed/1", host->path);
    SL_AUTO_FREE char *report = sl_format("%s/2026-01-02T02", folder);
    expect_ok(sl_make_directories(folder, &host->err), &host->err);
    expect_ok(sl_write_file(report, NULL, 0, (sl_write_options){.mode = 0600}, &host->err),
              &host->err);
    host->setup.task_count = 2;
    run_task(host, 0, 0);
    write_at(host, "T", at_hour(1), 0);
    write_at(host, "T", at_hour(2), 1);
    commit_at(host, at_hour(5));
    assert_int_equal(fake_count_files(host, "T/*/*/_SUCCESS"), 1);
}

/* The watermark --------------------------------------------------------------------------------*/

static void reach(fake_host *host, int64_t micros) {
    host->watermark_micros = micros;
    host->complete_micros = micros + 1;
}

static void start_at(fake_host *host, int64_t micros) {
    reach(host, micros);
    fake_start(host);
}

static void stop_at(fake_host *host, int64_t micros) {
    reach(host, micros);
    fake_stop(host);
}

/* A commit between the first and the last updates the watermark only now and then. */
static void commit_until_shown(fake_host *host, int64_t micros) {
    int64_t deadline_ms = sl_clock_ms() + 60000;
    while (fake_watermark(host) < micros && sl_clock_ms() < deadline_ms)
        fake_commit(host);
    assert_int_equal(fake_watermark(host), micros);
}

static void the_watermark_stays_before_the_oldest_change_in_an_open_file(void **state) {
    fake_host *host = *state;
    fake_set_number(host, "roll_size", 1024);
    start_at(host, 100);
    assert_int_equal(fake_watermark(host), 100);
    write_at(host, "Quiet", 300, 0);
    write_at(host, "Quiet", 200, 1);
    host->pad_bytes = 100000;
    write_at(host, "Busy", 150, 0);
    reach(host, 400);
    commit_until_shown(host, 199);
    fake_expect_records(host, "Busy/*", 1);
    assert_int_equal(fake_count_files(host, "Quiet/*"), 0);
    stop_at(host, 400);
    assert_int_equal(fake_watermark(host), 400);
}

static void the_next_run_moves_the_watermark_over_what_it_recovers(void **state) {
    fake_host *host = *state;
    start_at(host, 100);
    write_at(host, "T", 200, 0);
    reach(host, 300);
    expect_ok(fake_flush(host, true), &host->err);
    fake_save(host);
    fake_close(host);
    assert_int_equal(fake_watermark(host), 100);
    fake_start(host);
    fake_expect_records(host, "T/*", 1);
    assert_int_equal(fake_watermark(host), 300);
}

static void a_run_without_times_and_a_replay_leave_the_watermark_alone(void **state) {
    fake_host *host = *state;
    start_at(host, 100);
    fake_close(host);
    host->watermark_micros = host->complete_micros = 0;
    fake_start(host);
    fake_stop(host);
    host->setup.replay = "again";
    host->note.size = 0;
    start_at(host, 50);
    assert_int_equal(fake_watermark(host), 100);
    assert_int_equal(fake_count_files(host, "_replays/again/_watermarks"), 0);
}

static void a_rewind_takes_the_watermark_back_and_a_snapshot_leaves_it(void **state) {
    fake_host *host = *state;
    start_at(host, 0);
    assert_int_equal(fake_watermark(host), -1);
    stop_at(host, 300);
    start_at(host, 100);
    assert_int_equal(fake_watermark(host), 100);
    fake_close(host);
    start_at(host, 0);
    assert_int_equal(fake_watermark(host), 100);
}

static void names_cannot_lead_the_watermark_out_of_its_folder(void **state) {
    fake_host *host = *state;
    host->setup.connector = "../a.b";
    host->setup.sink = "_c/d";
    start_at(host, 100);
    assert_int_equal(fake_count_files(host, "_watermarks/%2E%2E%2Fa%2Eb.%5Fc%2Fd.json"), 1);
}

static void the_watermark_is_the_least_of_the_tasks_as_their_number_changes(void **state) {
    fake_host *host = *state;
    host->setup.task_count = 2;
    SL_AUTO(fake_peer_free) fake_host *second = fake_peer_new(host, 1);
    start_at(host, 100);
    assert_int_equal(fake_watermark(host), -1);
    start_at(second, 100);
    write_at(second, "T", 200, 0);
    fake_commit(second);
    stop_at(host, 300);
    assert_int_equal(fake_watermark(host), 100);
    stop_at(second, 400);
    assert_int_equal(fake_watermark(host), 300);

    host->setup.task_count = 1;
    start_at(host, 500);
    stop_at(host, 600);
    assert_int_equal(fake_watermark(host), 600);

    host->setup.task_count = 2;
    start_at(host, 700);
    assert_int_equal(fake_watermark(host), 600);
    start_at(second, 700);
    assert_int_equal(fake_watermark(host), 700);
}

static void what_a_task_reported_before_a_rewind_does_not_count(void **state) {
    fake_host *host = *state;
    host->setup.task_count = 2;
    SL_AUTO(fake_peer_free) fake_host *second = fake_peer_new(host, 1);
    start_at(host, 900);
    fake_close(host);
    start_at(second, 900);
    fake_close(second);

    start_at(second, 100);
    assert_int_equal(fake_watermark(host), 100);
    write_at(second, "T", 200, 0);
    start_at(host, 300);
    assert_int_equal(fake_watermark(host), 100);
}

/* It was frozen between saving its note and publishing. */
static void a_replaced_writer_moves_the_watermark_neither_way(void **state) {
    fake_host *host = *state;
    host->setup.is_clustered = true;
    start_at(host, 100);
    reach(host, 200);
    expect_ok(fake_flush(host, true), &host->err);
    fake_save(host);
    SL_AUTO(fake_peer_free) fake_host *successor = fake_peer_new(host, 0);
    sl_buffer_add(&successor->note, sl_buffer_bytes(&host->note));
    successor->epoch = host->epoch;

    for (int64_t micros = 300; micros >= 100; micros -= 200) {
        start_at(successor, micros);
        expect_ok(fake_publish(host), &host->err);
        assert_int_equal(fake_watermark(host), micros);
        fake_close(successor);
    }
}

static void in_commit_order_a_full_file_is_finished_with_the_rest_of_its_commit(void **state) {
    fake_host *host = *state;
    host->setup.flags = SL_SETUP_COMMIT_ORDER;
    host->setup.encoding = SL_ENCODING_JSON;
    fake_set_number(host, "roll_size", 1024);
    fake_set_number(host, "max_open_files", 1);
    start_at(host, 100);
    size_t descriptors_before = count_descriptors();
    write_at(host, "Quiet", 200, 0);
    fake_commit(host);
    assert_int_equal(fake_count_files(host, "[!_]*/*"), 0);

    /* The flush that it asks for comes only after the transaction. */
    expect_ok(fake_write(host, "Busy", 0, 9001), &host->err);
    assert_true(host->flush_requested);
    assert_in_range(count_descriptors() - descriptors_before, 0, 1);
    assert_int_equal(fake_count_files(host, "[!_]*/*"), 0);
    fake_commit(host);
    fake_expect_records(host, "Busy/*", 9001);
    fake_expect_records(host, "Quiet/*", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_HOST_TEST(a_folder_is_finished_and_marked_when_its_last_microsecond_is_covered),
        FAKE_HOST_TEST(a_crash_before_publishing_leaves_the_mark_to_the_next_run),
        FAKE_HOST_TEST(the_last_task_to_pass_marks_the_others_folders),
        FAKE_HOST_TEST(a_thousand_tables_that_are_days_apart_keep_to_the_bounds),
        FAKE_HOST_TEST(a_report_of_an_hour_alone_counts),
        FAKE_HOST_TEST(the_watermark_stays_before_the_oldest_change_in_an_open_file),
        FAKE_HOST_TEST(the_next_run_moves_the_watermark_over_what_it_recovers),
        FAKE_HOST_TEST(a_run_without_times_and_a_replay_leave_the_watermark_alone),
        FAKE_HOST_TEST(a_rewind_takes_the_watermark_back_and_a_snapshot_leaves_it),
        FAKE_HOST_TEST(names_cannot_lead_the_watermark_out_of_its_folder),
        FAKE_HOST_TEST(the_watermark_is_the_least_of_the_tasks_as_their_number_changes),
        FAKE_HOST_TEST(what_a_task_reported_before_a_rewind_does_not_count),
        FAKE_HOST_TEST(a_replaced_writer_moves_the_watermark_neither_way),
        FAKE_HOST_TEST(in_commit_order_a_full_file_is_finished_with_the_rest_of_its_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
