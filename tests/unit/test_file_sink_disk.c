/* The file sink on a disk that fills up, fails and loses power. The functions below take the place
 * of the C library's for the plugin. They keep track of what was synced instead of syncing it. */
#undef _FORTIFY_SOURCE /* It would define open inline. */

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fake_host.h"

/* The disk -------------------------------------------------------------------------------------*/

typedef struct unsynced_entry {
    ino_t directory;
    char *path, *old_path; /* No old path: it was created. */
} unsynced_entry;

typedef struct synced_length {
    ino_t file;
    off_t length;
} synced_length;

static struct {
    int64_t calls, fail_from; /* With fail_from > 0, that call and all later ones fail. */
    bool full, plain;         /* Plain: without RENAME_NOREPLACE and copy_file_range. */
    bool tracking;
    fake_host *successor; /* Starts just before the next plain rename. */
    SL_VECTOR(unsynced_entry) entries;
    SL_VECTOR(synced_length) lengths; /* The last one for a file counts. */
} disk;

static bool fails(int code, bool condition) {
    if (condition)
        errno = code;
    return condition;
}

static bool is_down(void) {
    return fails(EIO, ++disk.calls >= disk.fail_from && disk.fail_from > 0);
}

static void track_entry(const char *path, const char *old_path) {
    if (!disk.tracking)
        return;
    SL_AUTO_FREE char *parent = sl_bytes_dup((sl_bytes){path, (size_t)(strrchr(path, '/') - path)});
    struct stat info;
    assert_int_equal(stat(parent, &info), 0);
    *SL_PUSH(&disk.entries) =
        (unsynced_entry){info.st_ino, sl_strdup(path), old_path ? sl_strdup(old_path) : NULL};
}

static void forget_entries(bool all, ino_t directory) {
    size_t kept = 0;
    for (size_t i = 0; i < disk.entries.count; i++) {
        unsynced_entry entry = disk.entries.items[i];
        if (!all && entry.directory != directory) {
            disk.entries.items[kept++] = entry;
        } else {
            free(entry.path);
            free(entry.old_path);
        }
    }
    disk.entries.count = kept;
}

static void track_sync(int fd) {
    struct stat info;
    assert_int_equal(fstat(fd, &info), 0);
    if (S_ISDIR(info.st_mode))
        forget_entries(false, info.st_ino);
    else if (disk.tracking)
        *SL_PUSH(&disk.lengths) = (synced_length){info.st_ino, info.st_size};
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

SL_EXPORT int open(const char *path, int flags, ...) {
    int fd = is_down() ? -1 : openat(AT_FDCWD, path, flags, 0666);
    if (fd >= 0 && (flags & O_CREAT) != 0) {
        track_entry(path, NULL);
        track_sync(fd);
    }
    return fd;
}

SL_EXPORT int mkdir(const char *path, mode_t mode) {
    if (is_down() || mkdirat(AT_FDCWD, path, mode) != 0)
        return -1;
    track_entry(path, NULL);
    return 0;
}

SL_EXPORT int unlink(const char *path) {
    return is_down() ? -1 : unlinkat(AT_FDCWD, path, 0);
}

SL_EXPORT int renameat2(int from_dir, const char *from, int to_dir, const char *to,
                        unsigned flags) {
    if (is_down() || fails(EINVAL, disk.plain && flags != 0) ||
        syscall(SYS_renameat2, from_dir, from, to_dir, to, flags) != 0)
        return -1;
    track_entry(to, from);
    return 0;
}

SL_EXPORT int rename(const char *from, const char *to) {
    fake_host *successor = disk.successor;
    disk.successor = NULL;
    if (successor != NULL)
        fake_start(successor);
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

SL_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
    if (fails(ENOSPC, disk.full))
        return -1;
    bool down = is_down();
    if (!down && disk.calls % 5 != 0)
        return syscall(SYS_writev, fd, parts, count);
    ssize_t torn = write(fd, parts[0].iov_base, parts[0].iov_len / 2);
    return fails(EIO, down) ? -1 : torn;
}

SL_EXPORT ssize_t copy_file_range(int from, off64_t *from_offset, int to, off64_t *to_offset,
                                  size_t length, unsigned flags) {
    if (is_down() || fails(ENOSPC, disk.full) || fails(ENOSYS, disk.plain))
        return -1;
    return syscall(SYS_copy_file_range, from, from_offset, to, to_offset, SL_MIN(length, 300),
                   flags);
}

SL_EXPORT int fsync(int fd) {
    if (is_down())
        return -1;
    track_sync(fd);
    return 0;
}

SL_EXPORT int fdatasync(int fd) {
    return fsync(fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void drop_unsynced_bytes(const fake_host *host, const char *pattern) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    for (size_t i = 0; i < files.count; i++) {
        struct stat info;
        assert_int_equal(stat(files.items[i], &info), 0);
        size_t last = disk.lengths.count - 1;
        while (disk.lengths.items[last].file != info.st_ino)
            last--;
        if (disk.lengths.items[last].length < info.st_size)
            assert_int_equal(truncate(files.items[i], disk.lengths.items[last].length), 0);
    }
}

static void cut_power(const fake_host *host) {
    for (size_t i = disk.entries.count; i-- > 0;) {
        const unsynced_entry *entry = &disk.entries.items[i];
        if (access(entry->path, F_OK) != 0)
            continue;
        if (entry->old_path != NULL)
            assert_int_equal(renameat(AT_FDCWD, entry->path, AT_FDCWD, entry->old_path), 0);
        else
            remove_tree(entry->path);
    }
    forget_entries(true, 0);
    drop_unsynced_bytes(host, "*/*");
    drop_unsynced_bytes(host, "*/.[!.]*");
}

static int tear_down(void **state) {
    forget_entries(true, 0);
    free(disk.entries.items);
    free(disk.lengths.items);
    memset(&disk, 0, sizeof disk);
    return fake_host_tear_down(state);
}

/* Seeded histories -----------------------------------------------------------------------------*/

enum { SEEDS = 48, LIVES = 12, TABLES = 3 };
static const char *const table_names[TABLES] = {"A", "B", "C"};

typedef struct history {
    fake_host *host;
    unsigned random;
    bool has_consumer;
    int64_t written[TABLES], committed[TABLES];
    number_list taken[TABLES];
} history;

static int below(history *run, int limit) {
    return rand_r(&run->random) % limit;
}

/* A downstream job, which reads the finished files and removes them. */
static void take_finished_files(history *run) {
    for (size_t table = 0; table < TABLES; table++) {
        SL_AUTO_FREE char *pattern = sl_format("%s/*", table_names[table]);
        SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(run->host, pattern);
        for (size_t i = 0; i < files.count; i++) {
            fake_read_numbers(files.items[i], &run->taken[table]);
            assert_int_equal(unlinkat(AT_FDCWD, files.items[i], 0), 0);
        }
        assert_true(run->taken[table].count <= (size_t)run->committed[table]);
    }
}

/* False if the worker dies on the way. */
static bool commit_and_survive(history *run, bool last) {
    if (fake_flush(run->host, last) != SL_OK || below(run, 10) == 0)
        return false;
    fake_save(run->host);
    memcpy(run->committed, run->written, sizeof run->committed);
    return below(run, 10) != 0 && fake_publish(run->host) == SL_OK;
}

static void live_until_death(history *run) {
    fake_host *host = run->host;
    memcpy(run->written, run->committed, sizeof run->written);
    sl_status opened = fake_open(host);
    if (opened == SL_FATAL)
        fail_msg("%s", host->err.message);
    if (opened != SL_OK || below(run, 10) == 0 || !commit_and_survive(run, false))
        return;
    while (below(run, 20) != 0) {
        int table = below(run, TABLES), count = 1 + below(run, 40);
        host->schema = below(run, 10) == 0 ? &fake_other_schema : &fake_schema;
        if (fake_write(host, table_names[table], run->written[table], count) != SL_OK)
            return;
        run->written[table] += count;
        if (below(run, 3) == 0 && !commit_and_survive(run, false))
            return;
    }
    commit_and_survive(run, true);
}

static void run_history(fake_host *host, unsigned seed) {
    history run = {.host = host, .random = seed, .has_consumer = (seed & 1) != 0};
    disk.tracking = true;
    disk.plain = (seed & 2) != 0;
    host->setup.encoding = (seed & 4) != 0 ? SL_ENCODING_JSON : SL_ENCODING_AVRO;
    fake_set_number(host, "max_open_files", (seed & 8) != 0 ? 1 : TABLES);
    fake_set_number(host, "roll_size", 1024);
    fake_set_choice(host, "codec", "null");
    assert_int_equal(mkdirat(AT_FDCWD, host->path, 0777), 0);

    for (int life = 0; life < LIVES; life++) {
        disk.fail_from = disk.calls + 1 + below(&run, below(&run, 2) == 0 ? 25 : 150);
        live_until_death(&run);
        fake_close(host);
        disk.fail_from = 0;
        if (below(&run, 2) == 0)
            cut_power(host);
        if (run.has_consumer)
            take_finished_files(&run);
    }
    fake_start(host);
    fake_stop(host);
    cut_power(host);
    assert_int_equal(fake_count_dot_files(host), 0);
    take_finished_files(&run);
    for (size_t table = 0; table < TABLES; table++) {
        assert_int_equal(run.taken[table].count, run.committed[table]);
        for (size_t i = 0; i < run.taken[table].count; i++)
            assert_int_equal(run.taken[table].items[i], i);
        free(run.taken[table].items);
    }
}

static void nothing_is_lost_or_repeated_through_kills_and_power_cuts(void **state) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        print_message("seed %u\n", seed);
        run_history(*state, seed);
        tear_down(state);
        fake_host_set_up(state);
    }
}

/* Single faults and bounds ---------------------------------------------------------------------*/

static void an_idle_commit_leaves_the_disk_and_the_note_alone(void **state) {
    fake_host *host = *state;
    fake_set_number(host, "roll_size", 1024);
    fake_start(host);
    assert_int_equal(fake_write(host, "A", 0, 1000), SL_OK);
    assert_int_equal(fake_write(host, "B", 0, 1), SL_OK);
    fake_commit(host);
    SL_AUTO_FREE char *note = sl_strdup(sl_buffer_text(&host->note));
    int64_t calls = disk.calls;
    assert_true(calls > 0);
    fake_commit(host);
    assert_int_equal(disk.calls, calls);
    assert_string_equal(sl_buffer_text(&host->note), note);
}

static void a_file_that_gave_up_its_descriptor_survives_a_power_cut(void **state) {
    fake_host *host = *state;
    disk.tracking = true;
    fake_set_number(host, "max_open_files", 1);
    host->pad_bytes = 100000; /* Written at once, so the commit has nothing to add. */
    fake_start(host);
    assert_int_equal(fake_write(host, "A", 0, 1), SL_OK);
    assert_int_equal(fake_write(host, "B", 1, 1), SL_OK);
    fake_commit(host);
    fake_close(host);
    cut_power(host);
    fake_start(host);
    fake_expect_records(host, "*/*", 2);
}

static void a_full_disk_is_retried_without_piling_up_copies(void **state) {
    fake_host *host = *state;
    fake_start(host);
    assert_int_equal(fake_write(host, "T", 0, 10), SL_OK);
    fake_commit(host);
    disk.full = true;
    assert_int_equal(fake_write(host, "T", 10, 10), SL_OK);
    fake_expect_error(host, fake_flush(host, false), SL_RETRY, "No space left");
    fake_close(host);
    for (int attempt = 0; attempt < 3; attempt++)
        fake_expect_error(host, fake_open(host), SL_RETRY, "No space left");
    assert_int_equal(fake_count_dot_files(host), 1);

    disk.full = false;
    for (int attempt = 0; attempt < 3; attempt++) {
        assert_int_equal(fake_open(host), SL_OK);
        fake_close(host);
        assert_int_equal(fake_count_dot_files(host), 2);
    }
    fake_start(host);
    fake_expect_records(host, "T/*", 10);
}

static void publishing_never_replaces_a_file(void **state) {
    fake_host *host = *state;
    fake_start(host);
    assert_int_equal(fake_write(host, "T", 0, 1), SL_OK);
    assert_int_equal(fake_flush(host, true), SL_OK);
    fake_save(host);
    SL_AUTO_FREE char *taken = sl_format("%s/T/bank.lake.0.000000000000.1.avro", host->path);
    assert_int_equal(close(creat(taken, 0644)), 0);
    fake_expect_error(host, fake_publish(host), SL_FATAL, "File exists");
    fake_close(host);
    disk.plain = true;
    fake_expect_error(host, fake_open(host), SL_FATAL, "File exists");
    assert_int_equal(fake_count_dot_files(host), 1);
}

static void many_sealed_files_ask_for_a_commit(void **state) {
    fake_host *host = *state;
    fake_set_number(host, "roll_size", 1024);
    host->setup.encoding = SL_ENCODING_JSON;
    host->pad_bytes = 1024;
    fake_start(host);
    assert_int_equal(fake_write(host, "T", 0, 10), SL_OK);
    assert_false(host->flush_requested);
    assert_int_equal(fake_write(host, "T", 10, 300), SL_OK);
    assert_true(host->flush_requested);
}

/* Zero under a sanitizer, which has its own allocator. */
static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void thousands_of_tables_share_bounded_memory_and_descriptors(void **state) {
    enum { MANY = 5000 };
    fake_host *host = *state;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, before.rlim_max}), 0);
    host->pad_bytes = 6000;
    fake_start(host);
    for (int i = 0; i < 2 * MANY; i++) {
        SL_AUTO_FREE char *table = sl_format("%d", i % MANY);
        assert_int_equal(fake_write(host, table, i / MANY, 1), SL_OK);
        if (i % 500 == 0)
            assert_true(heap_bytes() < 24 << 20);
    }
    fake_stop(host);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(fake_count_files(host, "*/*"), MANY);
    fake_expect_records(host, "0/*", 2);
    fake_expect_records(host, "4999/*", 2);
}

static void a_huge_record_leaves_no_memory_behind(void **state) {
    fake_host *host = *state;
    host->pad_bytes = 100 << 20;
    fake_start(host);
    assert_int_equal(fake_write(host, "T", 0, 1), SL_OK);
    assert_true(heap_bytes() < 4 << 20);
    fake_stop(host);
    assert_int_equal(fake_count_files(host, "T/*"), 1);
}

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, fake_host_set_up, tear_down)

static void a_writer_frozen_just_before_its_rename_cannot_take_the_watermark_back(void **state) {
    fake_host *host = *state;
    host->setup.is_clustered = true;
    host->complete_micros = host->watermark_micros = 100;
    fake_start(host);
    SL_AUTO(fake_peer_free) fake_host *successor = fake_peer_new(host, 0);
    sl_buffer_add(&successor->note, sl_buffer_bytes(&host->note));
    successor->epoch = host->epoch;
    successor->complete_micros = successor->watermark_micros = 300;

    disk.successor = successor;
    host->complete_micros = host->watermark_micros = 200;
    fake_stop(host);
    assert_int_equal(fake_watermark(host), 300);
    assert_int_equal(fake_count_files(host, "_watermarks/.[!.]*"), 0);
}

static void a_transaction_that_fills_the_disk_is_named_and_none_of_it_is_shown(void **state) {
    static const char line[100000] = "{}";
    fake_host *host = *state;
    host->setup.flags = SL_SETUP_COMMIT_ORDER;
    host->setup.encoding = SL_ENCODING_JSON;
    fake_set_number(host, "roll_size", 1024);
    fake_start(host);
    sl_record record = {.table = SL_LITERAL("T"),
                        .value = {line, sizeof line},
                        .schema = &fake_schema,
                        .transaction = SL_LITERAL("large"),
                        .transaction_count = 3};
    expect_ok(fake_write_record(host, &record), &host->err);
    disk.full = true;
    record.transaction_index++;
    sl_status status = fake_write_record(host, &record);
    disk.full = false;
    fake_expect_error(host, status, SL_RETRY,
                      "transaction large is never split, and needs room for all its 3 changes");
    fake_expect_error(host, status, SL_RETRY, "No space left on device; make room there");
    fake_close(host);
    fake_start(host);
    assert_int_equal(fake_count_files(host, "T/*") + fake_count_dot_files(host), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DISK_TEST(nothing_is_lost_or_repeated_through_kills_and_power_cuts),
        DISK_TEST(an_idle_commit_leaves_the_disk_and_the_note_alone),
        DISK_TEST(a_file_that_gave_up_its_descriptor_survives_a_power_cut),
        DISK_TEST(a_full_disk_is_retried_without_piling_up_copies),
        DISK_TEST(publishing_never_replaces_a_file),
        DISK_TEST(many_sealed_files_ask_for_a_commit),
        DISK_TEST(thousands_of_tables_share_bounded_memory_and_descriptors),
        DISK_TEST(a_huge_record_leaves_no_memory_behind),
        DISK_TEST(a_writer_frozen_just_before_its_rename_cannot_take_the_watermark_back),
        DISK_TEST(a_transaction_that_fills_the_disk_is_named_and_none_of_it_is_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
