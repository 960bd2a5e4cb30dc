/* What the file sink makes of its note and of the files that an earlier run left. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "fake_host.h"

#define FIRST_FILE "bank.lake.0.000000000000.1.avro"

/* Takes the place of the C library's, so that the plugin can be shown old files. */
static time_t seconds_ahead;
SL_EXPORT time_t time(time_t *timer) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (timer != NULL)
        *timer = now.tv_sec + seconds_ahead;
    return now.tv_sec + seconds_ahead;
}

static sl_status check_an_hour_later(fake_host *host) {
    seconds_ahead = 3600;
    sl_status status = fake_check(host);
    seconds_ahead = 0;
    return status;
}

static void commit_records(fake_host *host, int64_t first, int64_t count) {
    assert_int_equal(fake_write(host, "T", first, count), SL_OK);
    fake_commit(host);
}

static void set_note(fake_host *host, const char *text) {
    host->note.size = 0;
    sl_buffer_add(&host->note, sl_text(text));
}

/* Leaves records 0 to 9 committed in an open file. Owns: the caller frees its path. */
static char *crash_with_an_open_file(fake_host *host) {
    fake_start(host);
    commit_records(host, 0, 10);
    fake_close(host);
    return sl_format("%s/T/." FIRST_FILE, host->path);
}

static void recovery_keeps_committed_records_and_drops_the_rest(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 10);
    assert_int_equal(fake_write(host, "T", 10, 5), SL_OK);
    assert_int_equal(fake_write(host, "U", 0, 5), SL_OK);
    assert_int_equal(fake_flush(host, true), SL_OK);
    fake_close(host);

    assert_int_equal(fake_open(host), SL_OK);
    assert_int_equal(fake_count_files(host, "T/." FIRST_FILE), 1);
    assert_int_equal(fake_count_files(host, "*/*"), 0);
    fake_commit(host);
    fake_expect_records(host, "*/*", 10);
    assert_int_equal(fake_count_dot_files(host), 0);
}

static void a_frozen_writer_that_wakes_cannot_touch_finished_files(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 10);
    sl_sink *frozen = host->sink;
    host->sink = NULL;
    fake_start(host);
    commit_records(host, 10, 10);
    fake_stop(host);

    host->sink = frozen;
    assert_int_equal(fake_write(host, "T", 10, 10), SL_OK);
    fake_expect_error(host, fake_flush(host, true), SL_FATAL, "removed while in progress");
    fake_expect_records(host, "T/*", 20);
}

static void the_encoding_may_change_between_runs(void **state) {
    fake_host *host = *state;
    free(crash_with_an_open_file(host));
    host->setup.encoding = SL_ENCODING_JSON;
    fake_start(host);
    commit_records(host, 10, 10);
    fake_stop(host);
    fake_expect_records(host, "T/*.avro", 10);
    fake_expect_records(host, "T/*", 20);
}

static void a_missing_committed_file_is_fatal(void **state) {
    fake_host *host = *state;
    SL_AUTO_FREE char *path = crash_with_an_open_file(host);
    assert_int_equal(unlink(path), 0);
    fake_expect_error(host, check_an_hour_later(host), SL_FATAL, path);
    fake_expect_error(host, fake_open(host), SL_FATAL, path);
}

static void a_shortened_committed_file_is_fatal(void **state) {
    fake_host *host = *state;
    SL_AUTO_FREE char *path = crash_with_an_open_file(host);
    assert_int_equal(truncate(path, 100), 0);
    fake_expect_error(host, fake_check(host), SL_FATAL, FIRST_FILE " has 100 bytes");
    fake_expect_error(host, fake_open(host), SL_FATAL, FIRST_FILE " has 100 bytes");
}

static void a_file_removed_while_open_is_never_called_sealed(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 10);
    SL_AUTO_FREE char *path = sl_format("%s/T/." FIRST_FILE, host->path);
    assert_int_equal(unlink(path), 0);
    fake_expect_error(host, fake_flush(host, true), SL_FATAL, path);
}

static void a_file_removed_while_idle_is_noticed_at_the_next_commit(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 10);
    SL_AUTO_FREE char *path = sl_format("%s/T/." FIRST_FILE, host->path);
    assert_int_equal(unlink(path), 0);
    fake_expect_error(host, fake_flush(host, false), SL_FATAL, path);
}

static void a_sealed_file_removed_before_its_rename_never_passes_for_published(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 10);
    assert_int_equal(fake_flush(host, true), SL_OK);
    fake_save(host);
    SL_AUTO_FREE char *path = sl_format("%s/T/." FIRST_FILE, host->path);
    SL_AUTO_FREE char *aside = sl_format("%s/aside", host->path);
    assert_int_equal(rename(path, aside), 0);
    fake_expect_error(host, fake_publish(host), SL_FATAL, "held committed records");
    fake_close(host);
    fake_expect_error(host, fake_open(host), SL_FATAL, FIRST_FILE " has 0 bytes");
    assert_int_equal(rename(aside, path), 0);
    fake_start(host);
    fake_expect_records(host, "T/*", 10);
}

static void of_two_first_starts_only_the_first_to_publish_goes_on(void **state) {
    fake_host *host = *state;
    assert_int_equal(fake_open(host), SL_OK);
    assert_int_equal(fake_flush(host, false), SL_OK);
    fake_save(host);
    fake_close(host);
    SL_AUTO_FREE char *slower = sl_strdup(sl_buffer_text(&host->note));
    host->note.size = 0;
    fake_start(host);
    fake_stop(host);
    set_note(host, slower);
    fake_expect_error(host, fake_open(host), SL_FATAL, "is not that worker's");
}

static void expect_lasting_refusal(fake_host *host) {
    size_t dot_files = fake_count_dot_files(host), finished = fake_count_files(host, "*/*");
    fake_expect_error(host, check_an_hour_later(host), SL_FATAL, "restore state_dir");
    for (int attempt = 0; attempt < 4; attempt++)
        fake_expect_error(host, fake_open(host), SL_FATAL, "another connector name");
    fake_expect_error(host, fake_check(host), SL_FATAL, "restore state_dir");
    assert_int_equal(fake_count_dot_files(host), dot_files);
    assert_int_equal(fake_count_files(host, "*/*"), finished);
}

static void a_dot_file_without_a_note_is_lost_state(void **state) {
    fake_host *host = *state;
    free(crash_with_an_open_file(host));
    host->note.size = host->epoch = 0;
    fake_expect_error(host, fake_check(host), SL_FATAL, "knows of no earlier run");
    expect_lasting_refusal(host);
}

static void a_finished_file_without_a_note_is_lost_state(void **state) {
    fake_host *host = *state;
    fake_start(host);
    commit_records(host, 0, 1);
    fake_stop(host);
    host->note.size = 0;
    fake_expect_error(host, fake_check(host), SL_FATAL, "knows of no earlier run");
    expect_lasting_refusal(host);
}

static void a_backup_from_earlier_in_the_same_run_is_refused(void **state) {
    fake_host *host = *state;
    fake_start(host);
    SL_AUTO_FREE char *backup = sl_strdup(sl_buffer_text(&host->note));
    commit_records(host, 0, 1);
    fake_stop(host);
    set_note(host, backup);
    expect_lasting_refusal(host);
}

static void a_backup_from_an_earlier_run_is_refused(void **state) {
    fake_host *host = *state;
    fake_start(host);
    fake_stop(host);
    SL_AUTO_FREE char *backup = sl_strdup(sl_buffer_text(&host->note));
    free(crash_with_an_open_file(host));
    set_note(host, backup);
    host->epoch = 1;
    fake_expect_error(host, fake_check(host), SL_FATAL, "is older than that file");
    expect_lasting_refusal(host);
}

static void check_accepts_what_a_running_writer_did_after_the_note_was_read(void **state) {
    fake_host *host = *state;
    fake_set_number(host, "roll_size", 1024);
    fake_start(host);
    commit_records(host, 0, 1);
    SL_AUTO_FREE char *read_a_moment_ago = sl_strdup(sl_buffer_text(&host->note));
    commit_records(host, 1, 1000);
    assert_int_equal(fake_count_files(host, "T/" FIRST_FILE), 1);
    set_note(host, read_a_moment_ago);
    assert_int_equal(fake_check(host), SL_OK);
    fake_stop(host);
    fake_expect_records(host, "T/*", 1001);
}

static void check_writes_nothing(void **state) {
    fake_host *host = *state;
    assert_int_equal(fake_check(host), SL_OK);
    assert_int_equal(access(host->path, F_OK), -1);
    free(crash_with_an_open_file(host));
    assert_int_equal(check_an_hour_later(host), SL_OK);
    assert_int_equal(fake_count_dot_files(host), 1);
}

static void a_path_that_is_a_file_is_refused(void **state) {
    fake_host *host = *state;
    assert_int_equal(close(creat(host->path, 0644)), 0);
    fake_expect_error(host, fake_check(host), SL_FATAL, "Not a directory");
    fake_expect_error(host, fake_open(host), SL_FATAL, "Not a directory");
}

static void files_of_other_programs_are_left_alone(void **state) {
    fake_host *host = *state;
    free(crash_with_an_open_file(host));
    const char *const names[] = {"README", "T/.bank.lake.0.000000000000.1.avro.crc",
                                 "T/.bank.lake.0.7.1.avro", "T/.bank.lake.0.000000000007.01.avro",
                                 "T/bank.lake.0."};
    for (size_t i = 0; i < SL_COUNT(names); i++)
        write_file(host->path, names[i], SL_LITERAL(""));
    fake_start(host);
    for (size_t i = 0; i < SL_COUNT(names); i++)
        assert_int_equal(fake_count_files(host, names[i]), 1);
}

static void recovery_stops_when_interrupted(void **state) {
    fake_host *host = *state;
    free(crash_with_an_open_file(host));
    host->interrupted = true;
    fake_expect_error(host, fake_open(host), SL_RETRY, "interrupted");
}

#define NOTE_WITH(files)                                                                           \
    "{\"oldest_reader\":1,\"epoch\":1,\"next_sequence\":1,\"files\":[" files "]}"
#define FILE_ENTRY(directory, sequence, length)                                                    \
    "{\"directory\":\"" directory "\",\"sequence\":" #sequence                                     \
    ",\"extension\":\"jsonl\",\"length\":" #length ",\"sealed\":false}"

static void the_note_keeps_its_frozen_form_and_may_gain_members(void **state) {
    fake_host *host = *state;
    host->setup.encoding = SL_ENCODING_JSON;
    host->pad_bytes = 0;
    free(crash_with_an_open_file(host));
    const char *note = sl_buffer_text(&host->note), *start = "{\"oldest_reader\":1,\"owner\":\"";
    assert_memory_equal(note, start, strlen(start));
    assert_string_equal(
        note + strlen(start) + 32,
        "\",\"epoch\":1,\"next_sequence\":1,\"files\":[" FILE_ENTRY("T", 0, 170) "]}");
    set_note(host,
             "{\"oldest_reader\":1,\"later\":[{}],\"epoch\":1,\"next_sequence\":1,\"files\":[{"
             "\"directory\":\"T\",\"sequence\":0,\"extension\":\"jsonl\",\"length\":170,"
             "\"sealed\":false,\"later\":null}]}");
    fake_start(host);
    fake_expect_records(host, "T/*", 10);
}

static void a_damaged_or_newer_note_is_refused(void **state) {
    fake_host *host = *state;
    const char *const damaged[] = {
        "{\"oldest_reader\":1,\"epoch\":1,\"next_seq",
        "[]",
        "{\"oldest_reader\":1,\"owner\":\"me\",\"epoch\":1,\"next_sequence\":1,\"files\":[]}",
        "{\"epoch\":1,\"next_sequence\":1,\"files\":[]}",
        "{\"oldest_reader\":1,\"epoch\":1,\"next_sequence\":-1,\"files\":[]}",
        "{\"oldest_reader\":1,\"epoch\":1,\"next_sequence\":1,\"files\":7}",
        NOTE_WITH("{}"),
        NOTE_WITH(FILE_ENTRY("..", 0, 1)),
        NOTE_WITH(FILE_ENTRY("a/b", 0, 1)),
        NOTE_WITH(FILE_ENTRY("T", 1, 1)),
        NOTE_WITH(FILE_ENTRY("T", 0, 0)),
        NOTE_WITH(FILE_ENTRY("T", 0, 1) "," FILE_ENTRY("U", 0, 1)),
    };
    host->epoch = 1;
    for (size_t i = 0; i < SL_COUNT(damaged); i++) {
        set_note(host, damaged[i]);
        fake_expect_error(host, fake_open(host), SL_FATAL, "is damaged");
    }
    set_note(host, "{\"oldest_reader\":3}");
    fake_expect_error(host, fake_check(host), SL_FATAL, "has version 3");
    fake_expect_error(host, fake_open(host), SL_FATAL, "has version 3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_HOST_TEST(recovery_keeps_committed_records_and_drops_the_rest),
        FAKE_HOST_TEST(a_frozen_writer_that_wakes_cannot_touch_finished_files),
        FAKE_HOST_TEST(the_encoding_may_change_between_runs),
        FAKE_HOST_TEST(a_missing_committed_file_is_fatal),
        FAKE_HOST_TEST(a_shortened_committed_file_is_fatal),
        FAKE_HOST_TEST(a_file_removed_while_open_is_never_called_sealed),
        FAKE_HOST_TEST(a_file_removed_while_idle_is_noticed_at_the_next_commit),
        FAKE_HOST_TEST(a_sealed_file_removed_before_its_rename_never_passes_for_published),
        FAKE_HOST_TEST(of_two_first_starts_only_the_first_to_publish_goes_on),
        FAKE_HOST_TEST(a_dot_file_without_a_note_is_lost_state),
        FAKE_HOST_TEST(a_finished_file_without_a_note_is_lost_state),
        FAKE_HOST_TEST(a_backup_from_earlier_in_the_same_run_is_refused),
        FAKE_HOST_TEST(a_backup_from_an_earlier_run_is_refused),
        FAKE_HOST_TEST(check_accepts_what_a_running_writer_did_after_the_note_was_read),
        FAKE_HOST_TEST(check_writes_nothing),
        FAKE_HOST_TEST(a_path_that_is_a_file_is_refused),
        FAKE_HOST_TEST(files_of_other_programs_are_left_alone),
        FAKE_HOST_TEST(recovery_stops_when_interrupted),
        FAKE_HOST_TEST(the_note_keeps_its_frozen_form_and_may_gain_members),
        FAKE_HOST_TEST(a_damaged_or_newer_note_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
