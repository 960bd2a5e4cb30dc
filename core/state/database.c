#include "state/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/os/file.h"
#include "base/text/percent.h"

enum {
    APPLICATION_ID = 0x53504C4E, /* "SPLN" */
    /* Raised only when older programs must keep out. They ignore added tables and columns. */
    FORMAT_VERSION = 1,
    BUSY_TIMEOUT_MS = 5000,
};

#define DAMAGE_ADVICE                                                                              \
    "restore state_dir from a backup. Without one, use a new state_dir and new connector names, "  \
    "and set each start to a time that its sinks already have"

static const char tables[] =
    "CREATE TABLE definitions (connector TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,"
    " checksum INTEGER NOT NULL, PRIMARY KEY (connector, kind));"
    "CREATE TABLE tasks (connector TEXT NOT NULL, task INTEGER NOT NULL, epoch INTEGER NOT NULL,"
    " checksum INTEGER NOT NULL, PRIMARY KEY (connector, task)) WITHOUT ROWID;"
    "CREATE TABLE sinks (id INTEGER PRIMARY KEY, connector TEXT NOT NULL, task INTEGER NOT NULL,"
    " name TEXT NOT NULL, note BLOB NOT NULL, checksum INTEGER NOT NULL,"
    " UNIQUE (connector, task, name));"
    "CREATE TABLE entries (sink INTEGER NOT NULL REFERENCES sinks, key TEXT NOT NULL,"
    " value BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (sink, key)) WITHOUT ROWID;";

/* SQLite checks its own structure, but would not notice a changed name or length. The pragma
 * gets no argument, which some versions take for a limit and others for a table's name. */
static const char find_damage[] =
    "SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok'"
    " UNION ALL SELECT 1 FROM definitions WHERE checksum <> checksum_of(connector, kind, text)"
    " UNION ALL SELECT 1 FROM tasks WHERE checksum <> checksum_of(connector, task, epoch)"
    " UNION ALL SELECT 1 FROM sinks WHERE checksum <> checksum_of(connector, name, note, task)"
    " UNION ALL SELECT 1 FROM entries WHERE checksum <> checksum_of(sink, key, value)"
    " OR NOT EXISTS (SELECT 1 FROM sinks WHERE id = sink)";

/* Each argument's XXH3 is seeded with the one before plus its type, since text that turned into a
 * blob would no longer be found. A number counts as its decimal text. */
static void checksum_of(sqlite3_context *context, int count, sqlite3_value **arguments) {
    uint64_t hash = 0;
    for (int i = 0; i < count; i++) {
        hash += (uint64_t)sqlite3_value_type(arguments[i]);
        const void *data = sqlite3_value_blob(arguments[i]);
        size_t size = (size_t)sqlite3_value_bytes(arguments[i]);
        hash = XXH3_64bits_withSeed(data != NULL ? data : "", data != NULL ? size : 0, hash);
    }
    sqlite3_result_int64(context, (int64_t)hash);
}

sl_status sl_database_fail(sl_database *database, sl_error *err) {
    const char *reason = sqlite3_errmsg(database->sqlite);
    int system_code = sqlite3_system_errno(database->sqlite);
    switch (sqlite3_errcode(database->sqlite) & 0xFF) {
    case SQLITE_FULL:
        return sl_fail_errno(err, ENOSPC, "write %s", database->path);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return sl_fail_errno(err, system_code != 0 ? system_code : EIO, "use %s", database->path);
    case SQLITE_BUSY:
    case SQLITE_NOMEM:
        return sl_fail(err, SL_RETRY, "use %s: %s", database->path, reason);
    case SQLITE_READONLY: /* What SQLite falls back to, whatever kept it from writing. */
        return sl_fail(err, SL_FATAL,
                       "%s or its log could be opened only for reading; check the disk and the "
                       "files' owner, and start the worker again",
                       database->path);
    default:
        return sl_fail(err, SL_FATAL, "%s is damaged (%s); " DAMAGE_ADVICE, database->path, reason);
    }
}

sl_status sl_database_run(sl_database *database, const char *sql, sl_error *err) {
    if (sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) != SQLITE_OK)
        return sl_database_fail(database, err);
    return SL_OK;
}

/* As a URI, since a plain name that starts with "file:" would be taken for one. */
static sl_status connect_to(sl_database *database, const char *path, const char *parameters,
                            sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer uri = {0};
    sl_buffer_add(&uri, SL_LITERAL("file:"));
    sl_percent_encode(&uri, sl_text(path), sl_is_unreserved);
    sl_buffer_printf(&uri, "?%s", parameters);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(sl_buffer_text(&uri), &database->sqlite, flags, NULL) != SQLITE_OK ||
        sqlite3_create_function(database->sqlite, "checksum_of", -1, SQLITE_UTF8, NULL, checksum_of,
                                NULL, NULL) != SQLITE_OK)
        return sl_database_fail(database, err);
    sqlite3_busy_timeout(database->sqlite, BUSY_TIMEOUT_MS);
    return SL_OK;
}

static void disconnect(sl_database *database) {
    sqlite3_close(database->sqlite);
    database->sqlite = NULL;
}

static sl_status open_in_memory(sl_database *database, sl_error *err) {
    SL_TRY(connect_to(database, "state", "mode=memory", err));
    SL_AUTO_FREE char *sql =
        sl_format("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
                  APPLICATION_ID, FORMAT_VERSION, tables);
    return sl_database_run(database, sql, err);
}

/* Made in memory and written whole, so that a state file without tables can only be damaged. */
static sl_status create_file(sl_database *database, sl_error *err) {
    SL_TRY(open_in_memory(database, err));
    SL_TRY(sl_rescue_write_database(database->sqlite, database->path, err));
    disconnect(database);
    return SL_OK;
}

/* The first column of the first row, or 0 if there is none. */
static sl_status ask(sl_database *database, const char *sql, int *answer, sl_error *err) {
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(database->sqlite, sql, -1, &row, NULL);
    int step = row != NULL ? sqlite3_step(row) : SQLITE_ERROR;
    *answer = step == SQLITE_ROW ? sqlite3_column_int(row, 0) : 0;
    sl_status status =
        step == SQLITE_ROW || step == SQLITE_DONE ? SL_OK : sl_database_fail(database, err);
    sqlite3_finalize(row);
    return status;
}

/* A damaged schema and a statement that this SQLite cannot run give the same error code. Only the
 * second also fails on a new database, and then replaces the error, whose advice would do harm. */
static sl_status find_cause(const sl_database *database, sl_error *err) {
    sl_database blank = {.path = database->path};
    sl_error ignored;
    if (open_in_memory(&blank, &ignored) == SL_OK &&
        sqlite3_exec(blank.sqlite, find_damage, NULL, NULL, NULL) == SQLITE_ERROR)
        sl_fail(err, SL_FATAL,
                "SQLite %s cannot run the check of %s, nor of a new file (%s); keep the file, and "
                "run spanline with SQLite 3.40 or 3.46, as in Debian 12 and 13",
                sqlite3_libversion(), database->path, sqlite3_errmsg(blank.sqlite));
    disconnect(&blank);
    return err->status;
}

static sl_status verify(sl_database *database, sl_error *err) {
    int application, version, is_damaged;
    SL_TRY(ask(database, "PRAGMA application_id", &application, err));
    if (application != APPLICATION_ID)
        return sl_fail(err, SL_FATAL, "%s is damaged, or is not spanline's; " DAMAGE_ADVICE,
                       database->path);
    SL_TRY(ask(database, "PRAGMA user_version", &version, err));
    if (version > FORMAT_VERSION)
        return sl_fail(err, SL_FATAL,
                       "%s has state format %d, and this spanline reads up to %d; run the newer "
                       "version that wrote it",
                       database->path, version, FORMAT_VERSION);
    if (ask(database, find_damage, &is_damaged, err) != SL_OK)
        return find_cause(database, err);
    return is_damaged ? sl_fail(err, SL_FATAL, "%s is damaged; " DAMAGE_ADVICE, database->path)
                      : SL_OK;
}

/* The kernel drops the lock when the process dies, however it dies. */
static sl_status lock(sl_database *database, const char *directory, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("%s/lock", directory);
    database->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (database->lock_fd < 0)
        return sl_fail_errno(err, errno, "open %s", path);
    if (flock(database->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return SL_OK;
    if (errno != EWOULDBLOCK)
        return sl_fail_errno(err, errno, "lock %s", path);
    return sl_fail(err, SL_FATAL,
                   "state_dir %s is in use by another worker; stop that one, or give this one a "
                   "state_dir of its own",
                   directory);
}

static bool is_missing(const char *path) {
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool has_contents(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && info.st_size > 0;
}

/* The name of something in the directory that is only made after the state file, or NULL. */
static const char *find_earlier_run(const char *directory) {
    static const char *const names[] = {"state.db-wal", "state.db-shm", "dead-letters", "schemas",
                                        SL_RESCUE_BEGUN_FILE};
    for (size_t i = 0; i < SL_COUNT(names); i++) {
        SL_AUTO_FREE char *path = sl_format("%s/%s", directory, names[i]);
        if (!is_missing(path))
            return names[i];
    }
    SL_AUTO_FREE char *lock_path = sl_format("%s/lock", directory);
    return has_contents(lock_path) ? "lock" : NULL;
}

/* The lock file is made before the state file, so it shows an earlier run only by this text. */
static sl_status mark_as_used(const sl_database *database, const char *directory, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("%s/lock", directory);
    if (has_contents(path))
        return SL_OK;
    SL_TRY(sl_sync_directory(directory, err));
    return sl_write_all(database->lock_fd, SL_LITERAL("state.db has been created\n"), path, err);
}

static sl_status open_to_read(sl_database *database, const char *path, sl_error *err) {
    SL_AUTO_FREE char *log_path = sl_format("%s-wal", path);
    /* Even a reader would create the log's files, unless told that there is no writer. */
    SL_TRY(
        connect_to(database, path, is_missing(log_path) ? "mode=ro&immutable=1" : "mode=ro", err));
    return verify(database, err);
}

static sl_status open_to_write(sl_database *database, const char *directory, sl_error *err) {
    SL_TRY(connect_to(database, database->path, "mode=rw", err));
    SL_TRY(verify(database, err));
    /* The empty transaction shows now whether it can be written. */
    SL_TRY(sl_database_run(
        database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN IMMEDIATE; COMMIT",
        err));
    SL_TRY(mark_as_used(database, directory, err));
    return sl_rescue_watch(&database->rescue, directory, err);
}

sl_status sl_database_open(sl_database *database, const char *directory, sl_store_mode mode,
                           sl_error *err) {
    bool in_memory = mode == SL_STORE_MEMORY;
    *database = (sl_database){.path = sl_format("%s/state.db", in_memory ? "memory" : directory),
                              .lock_fd = -1};
    if (in_memory)
        return open_in_memory(database, err);
    if (mode == SL_STORE_WRITE) {
        SL_TRY(sl_make_directories(directory, err));
        SL_TRY(lock(database, directory, err));
        sl_remove_abandoned_drafts(directory);
    }

    /* Before the state file is looked for, since a worker may be making both under a reader. */
    const char *evidence = find_earlier_run(directory);
    SL_AUTO_FREE char *copy = sl_format("%s/" SL_RESCUED_FILE, directory);
    bool has_file = !is_missing(database->path), has_copy = !is_missing(copy);
    if (has_file && has_copy)
        return sl_fail(err, SL_FATAL,
                       "the last run lost its state's files and saved its positions in %s, but "
                       "there is also %s. Delete state.db to go on exactly where that run "
                       "stopped. Or delete " SL_RESCUED_FILE
                       " to use state.db as it is, which may repeat or skip changes",
                       copy, database->path);
    if (!has_file && !has_copy && evidence != NULL)
        return sl_fail(err, SL_FATAL,
                       "%s is missing, though %s/%s shows an earlier run; " DAMAGE_ADVICE,
                       database->path, directory, evidence);
    if (mode == SL_STORE_READ)
        return has_file || has_copy ? open_to_read(database, has_file ? database->path : copy, err)
                                    : open_in_memory(database, err);
    if (!has_file)
        SL_TRY(has_copy ? sl_rescue_adopt(directory, err) : create_file(database, err));
    return open_to_write(database, directory, err);
}

sl_status sl_database_check_intact(sl_database *database, sl_error *err) {
    return sl_rescue_check(&database->rescue, database->sqlite, err);
}

void sl_database_close(sl_database *database) {
    sl_error err;
    /* The last chance to save a copy. Closing would also remove whatever log is there by now. */
    if (sl_database_check_intact(database, &err) != SL_OK)
        sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    disconnect(database);
    sl_rescue_free(&database->rescue);
    sl_fd_close(&database->lock_fd);
    free(database->path);
}
