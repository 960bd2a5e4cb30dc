/* The SQLite store in state_dir. */
#include <dirent.h>
#include <sqlite3.h>

#include "base/os/file.h"
#include "state/local_store.h"
#include "support.h"

static sl_error err;

static sl_store *open_store(const char *directory, sl_store_mode mode) {
    sl_store *store = NULL;
    expect_ok(sl_store_open(directory, mode, &store, &err), &err);
    return store;
}

/* `changes` are key=value, or a bare key to delete, with spaces between. */
static sl_entries entries_of(const char *changes) {
    sl_entries entries = {0};
    for (sl_bytes rest = sl_text(changes), change, key; sl_bytes_split(&rest, ' ', &change);) {
        sl_bytes_split(&change, '=', &key);
        sl_entries_put(&entries, key, change);
    }
    return entries;
}

static sl_status commit(sl_store *store, const char *sink, const char *changes, bool replaces_all) {
    SL_AUTO(sl_entries_free) sl_entries entries = entries_of(changes);
    sl_store_update update = {0, sink, &entries, replaces_all, sl_text(changes)};
    return sl_store_commit(store, "bank", &update, 1, &err);
}

static sl_store *first_run(const char *directory) {
    sl_store *store = open_store(directory, SL_STORE_WRITE);
    expect_ok(sl_store_raise_epoch(store, "bank", 0, 0, &err), &err);
    expect_ok(commit(store, "lake", "a=1 b=2", false), &err);
    return store;
}

#define AFTER_FIRST_RUN "1 lake(a=1 b=2) a=1 b=2"

/* As the epoch, then each sink with its note and entries. */
static void expect_stored(sl_store *store, const char *connector, const char *expected) {
    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    expect_ok(sl_store_load(store, connector, 0, &saved, &err), &err);
    sl_buffer_add_uint(&text, saved.epoch, 1);
    SL_FOR_EACH (sink, &saved.sinks) {
        sl_buffer_printf(&text, " %s(%s)", sink->name, sl_buffer_text(&sink->note));
        SL_FOR_EACH (entry, &sink->entries.all)
            sl_buffer_printf(&text, " %.*s=%.*s", SL_SPAN(entry->key), SL_SPAN(entry->value));
    }
    expect_bytes(sl_buffer_bytes(&text), expected);
}

static void run_sql(const char *directory, const char *sql) {
    SL_AUTO_FREE char *path = sl_format("%s/state.db", directory);
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static size_t count_files(const char *directory) {
    DIR *listing = opendir(directory);
    require(listing != NULL, "cannot list %s", directory);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

static void changes_and_the_epoch_survive_reopening(void **state) {
    SL_AUTO_FREE char *directory = sl_format("%s/new/a?b #%%41", (char *)*state);
    sl_store *store = first_run(directory);
    expect_ok(commit(store, "lake", "a b=3 c=", false), &err);
    sl_store_close(store);
    store = open_store(directory, SL_STORE_WRITE);
    expect_ok(sl_store_raise_epoch(store, "bank", 0, 0, &err), &err);
    expect_stored(store, "bank", "2 lake(a b=3 c=) b=3 c=");
    expect_stored(store, "other", "0");
    sl_store_close(store);
}

static void replacing_all_drops_only_that_sinks_other_entries(void **state) {
    sl_store *store = first_run(*state);
    expect_ok(commit(store, "bus", "a=5", false), &err);
    expect_ok(commit(store, "lake", "c=3", true), &err);
    expect_stored(store, "bank", "1 bus(a=5) a=5 lake(c=3) c=3");
    sl_store_close(store);
}

static void a_commit_that_fails_half_way_changes_nothing(void **state) {
    sl_store *store = first_run(*state);
    run_sql(*state, "CREATE TRIGGER refuse BEFORE INSERT ON entries WHEN new.key = 'z' "
                    "BEGIN SELECT raise(ABORT, 'refused'); END");
    SL_AUTO(sl_entries_free) sl_entries good = entries_of("a=9");
    SL_AUTO(sl_entries_free) sl_entries bad = entries_of("y=1 z=1");
    sl_store_update updates[] = {{.sink = "lake", .entries = &good, .replaces_all = true},
                                 {.sink = "bus", .entries = &bad}};
    expect_fatal(sl_store_commit(store, "bank", updates, 2, &err), &err, "refused");
    expect_stored(store, "bank", AFTER_FIRST_RUN);
    expect_ok(sl_store_commit(store, "bank", updates, 1, &err), &err);
    expect_stored(store, "bank", "1 lake() a=9");
    sl_store_close(store);
}

static void a_second_worker_is_locked_out_but_a_reader_is_not(void **state) {
    sl_store *store = first_run(*state), *second = NULL;
    expect_fatal(sl_store_open(*state, SL_STORE_WRITE, &second, &err), &err, "another worker");
    second = open_store(*state, SL_STORE_READ);
    expect_stored(second, "bank", AFTER_FIRST_RUN);
    sl_store_close(second);
    sl_store_close(store);
}

static void a_reader_creates_and_changes_nothing(void **state) {
    sl_store *store = open_store(*state, SL_STORE_READ);
    expect_stored(store, "bank", "0");
    sl_store_close(store);
    assert_int_equal(count_files(*state), 0);

    sl_store_close(first_run(*state));
    size_t file_count = count_files(*state);
    store = open_store(*state, SL_STORE_READ);
    assert_int_not_equal(commit(store, "lake", "a=9", false), SL_OK);
    expect_stored(store, "bank", AFTER_FIRST_RUN);
    assert_int_equal(count_files(*state), file_count);
    sl_store_close(store);
}

static void expect_refused(const char *directory, const char *part_of_message) {
    sl_store *store;
    expect_fatal(sl_store_open(directory, SL_STORE_READ, &store, &err), &err, part_of_message);
    expect_fatal(sl_store_open(directory, SL_STORE_WRITE, &store, &err), &err, part_of_message);
}

static void a_newer_foreign_or_damaged_file_never_passes_for_a_new_one(void **state) {
    sl_store_close(first_run(*state));
    run_sql(*state, "PRAGMA user_version = 2");
    expect_refused(*state, "state format 2");
    run_sql(*state, "PRAGMA application_id = 1");
    expect_refused(*state, "is not spanline's");
    write_file(*state, "state.db", SL_LITERAL("This is not a database, whatever its name."));
    expect_refused(*state, "is damaged");
    write_file(*state, "state.db", SL_LITERAL(""));
    expect_refused(*state, "is damaged");
}

static void damage_outside_any_row_is_refused(void **state) {
    enum { FREE_PAGE_COUNT_OFFSET = 39 }; /* Its lowest byte, in the file's header. */
    sl_store_close(first_run(*state));
    SL_AUTO_FREE char *path = sl_format("%s/state.db", (char *)*state);
    SL_AUTO(sl_buffer_free) sl_buffer file = {0};
    expect_ok(sl_read_file(path, 1 << 20, &file, &err), &err);
    file.data[FREE_PAGE_COUNT_OFFSET]++;
    write_file(*state, "state.db", sl_buffer_bytes(&file));
    expect_refused(*state, "is damaged");
}

static int forbid_unions(sqlite3 *connection, char **message, const sqlite3_api_routines *api) {
    (void)message;
    (void)api;
    sqlite3_limit(connection, SQLITE_LIMIT_COMPOUND_SELECT, 1);
    return SQLITE_OK;
}

static void a_check_that_sqlite_cannot_run_is_not_called_damage(void **state) {
    sl_store_close(first_run(*state));
    run_sql(*state, "ALTER TABLE tasks RENAME TO tusks");
    expect_refused(*state, "is damaged (no such table: tasks)");
    run_sql(*state, "ALTER TABLE tusks RENAME TO tasks");

    sl_store *store;
    sqlite3_auto_extension((void (*)(void))forbid_unions);
    sl_status status = sl_store_open(*state, SL_STORE_WRITE, &store, &err);
    sqlite3_reset_auto_extension();
    expect_fatal(status, &err, "too many terms in compound SELECT");
    assert_non_null(strstr(err.message, sqlite3_libversion()));
    assert_null(strstr(err.message, "damaged"));

    store = open_store(*state, SL_STORE_WRITE);
    expect_stored(store, "bank", AFTER_FIRST_RUN);
    sl_store_close(store);
}

static void a_flipped_bit_anywhere_is_refused_or_changes_nothing(void **state) {
    enum { STRIDE = 41 };
    sl_store_close(first_run(*state));
    SL_AUTO_FREE char *path = sl_format("%s/state.db", (char *)*state);
    SL_AUTO(sl_buffer_free) sl_buffer file = {0};
    expect_ok(sl_read_file(path, 1 << 20, &file, &err), &err);
    size_t refusals = 0;
    for (size_t bit = 0; bit < file.size * 8; bit++) {
        size_t at = bit / 8;
        char original = file.data[at];
        if (original == 0 && bit % STRIDE != 0)
            continue;
        file.data[at] = (char)(original ^ 1 << bit % 8);
        write_file(*state, "state.db", sl_buffer_bytes(&file));
        file.data[at] = original;
        sl_store *store;
        if (sl_store_open(*state, SL_STORE_READ, &store, &err) != SL_OK) {
            expect_fatal(err.status, &err, path);
            refusals++;
            continue;
        }
        expect_stored(store, "bank", AFTER_FIRST_RUN);
        sl_store_close(store);
    }
    assert_true(refusals > 100);
}

static void a_log_without_its_file_is_refused(void **state) {
    write_file(*state, "state.db-wal", SL_LITERAL(""));
    expect_refused(*state, "state.db-wal shows an earlier run");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DIRECTORY_TEST(changes_and_the_epoch_survive_reopening),
        DIRECTORY_TEST(replacing_all_drops_only_that_sinks_other_entries),
        DIRECTORY_TEST(a_commit_that_fails_half_way_changes_nothing),
        DIRECTORY_TEST(a_second_worker_is_locked_out_but_a_reader_is_not),
        DIRECTORY_TEST(a_reader_creates_and_changes_nothing),
        DIRECTORY_TEST(a_newer_foreign_or_damaged_file_never_passes_for_a_new_one),
        DIRECTORY_TEST(damage_outside_any_row_is_refused),
        DIRECTORY_TEST(a_check_that_sqlite_cannot_run_is_not_called_damage),
        DIRECTORY_TEST(a_flipped_bit_anywhere_is_refused_or_changes_nothing),
        DIRECTORY_TEST(a_log_without_its_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
