#include "state/local_store.h"

#include "base/os/thread.h"
#include "state/database.h"

typedef struct local_store {
    sl_store base;
    sl_monitor monitor; /* One connection serves every thread, a transaction at a time. */
    sl_database database;
} local_store;

static void finalize(sqlite3_stmt **statement) {
    sqlite3_finalize(*statement);
}

static sl_status prepare(sl_database *database, const char *sql, sqlite3_stmt **statement,
                         sl_error *err) {
    if (sqlite3_prepare_v2(database->sqlite, sql, -1, statement, NULL) != SQLITE_OK)
        return sl_database_fail(database, err);
    return SL_OK;
}

/* Runs a statement to its end, and makes it ready to be bound again. */
static sl_status finish(sl_database *database, sqlite3_stmt *statement, sl_error *err) {
    if (sqlite3_step(statement) != SQLITE_DONE)
        return sl_database_fail(database, err);
    sqlite3_reset(statement);
    return SL_OK;
}

static void bind_text(sqlite3_stmt *statement, int index, sl_bytes text) {
    sqlite3_bind_text64(statement, index, text.data, text.size, SQLITE_STATIC, SQLITE_UTF8);
}

static void bind_blob(sqlite3_stmt *statement, int index, sl_bytes blob) {
    sqlite3_bind_blob64(statement, index, blob.size > 0 ? blob.data : "", blob.size, SQLITE_STATIC);
}

static sl_bytes column_bytes(sqlite3_stmt *row, int index) {
    const char *data = sqlite3_column_blob(row, index);
    return (sl_bytes){data != NULL ? data : "", (size_t)sqlite3_column_bytes(row, index)};
}

/* One statement, so that a running worker's commit is seen whole or not at all. A sink's first row
 * has its note, which may be large, and each further row has an entry. */
static sl_status load(sl_store *base, const char *connector, uint32_t task, sl_saved *saved,
                      sl_error *err) {
    enum { EPOCH, SINK, NOTE, KEY, VALUE, TASK_COUNT };
    local_store *store = (local_store *)base;
    SL_LOCKED(&store->monitor);
    SL_AUTO(finalize) sqlite3_stmt *row = NULL;
    SL_TRY(prepare(&store->database,
                   "SELECT (SELECT epoch FROM tasks WHERE connector = ?1 AND task = ?2), "
                   "name, note, key, value, "
                   "(SELECT max(task) + 1 FROM sinks WHERE connector = ?1) FROM (SELECT 1) "
                   "LEFT JOIN (SELECT name, note, NULL AS key, NULL AS value FROM sinks "
                   "WHERE connector = ?1 AND task = ?2 UNION ALL "
                   "SELECT name, NULL, key, value FROM sinks JOIN entries ON sink = id "
                   "WHERE connector = ?1 AND task = ?2) ORDER BY name, key",
                   &row, err));
    bind_text(row, 1, sl_text(connector));
    sqlite3_bind_int64(row, 2, task);

    sl_saved_sink *sink = NULL;
    int step;
    while ((step = sqlite3_step(row)) == SQLITE_ROW) {
        saved->epoch = (uint64_t)sqlite3_column_int64(row, EPOCH);
        saved->task_count = (uint32_t)sqlite3_column_int(row, TASK_COUNT);
        if (sqlite3_column_type(row, SINK) == SQLITE_NULL)
            continue;
        if (sink == NULL || !sl_bytes_equal(sl_text(sink->name), column_bytes(row, SINK))) {
            sink = SL_PUSH(&saved->sinks);
            *sink = (sl_saved_sink){.name = sl_bytes_dup(column_bytes(row, SINK))};
            sl_buffer_add(&sink->note, column_bytes(row, NOTE));
        }
        if (sqlite3_column_type(row, KEY) != SQLITE_NULL)
            sl_entries_put(&sink->entries, column_bytes(row, KEY), column_bytes(row, VALUE));
    }
    return step == SQLITE_DONE ? SL_OK : sl_database_fail(&store->database, err);
}

static sl_status raise_epoch(sl_store *base, const char *connector, uint32_t task, uint64_t past,
                             sl_error *err) {
    local_store *store = (local_store *)base;
    SL_LOCKED(&store->monitor);
    SL_TRY(sl_database_check_intact(&store->database, err));
    SL_AUTO(finalize) sqlite3_stmt *raise = NULL;
    SL_TRY(prepare(&store->database,
                   "INSERT INTO tasks (connector, task, epoch, checksum) "
                   "VALUES (?1, ?2, ?3 + 1, checksum_of(?1, ?2, ?3 + 1)) ON CONFLICT DO UPDATE SET "
                   "epoch = max(epoch, ?3) + 1, checksum = checksum_of(?1, ?2, max(epoch, ?3) + 1)",
                   &raise, err));
    bind_text(raise, 1, sl_text(connector));
    sqlite3_bind_int64(raise, 2, task);
    sqlite3_bind_int64(raise, 3, (int64_t)past);
    return finish(&store->database, raise, err);
}

static sl_status save_note(sl_database *database, const char *connector,
                           const sl_store_update *update, int64_t *sink_id, sl_error *err) {
    SL_AUTO(finalize) sqlite3_stmt *save = NULL;
    SL_TRY(prepare(database,
                   "INSERT INTO sinks (connector, name, note, task, checksum) "
                   "VALUES (?1, ?2, ?3, ?4, checksum_of(?1, ?2, ?3, ?4)) ON CONFLICT DO UPDATE SET "
                   "note = excluded.note, checksum = excluded.checksum RETURNING id",
                   &save, err));
    bind_text(save, 1, sl_text(connector));
    bind_text(save, 2, sl_text(update->sink));
    bind_blob(save, 3, update->note);
    sqlite3_bind_int64(save, 4, update->task);
    if (sqlite3_step(save) != SQLITE_ROW)
        return sl_database_fail(database, err);
    *sink_id = sqlite3_column_int64(save, 0);
    return finish(database, save, err);
}

static sl_status save_entries(sl_database *database, int64_t sink_id, const sl_store_update *update,
                              sl_error *err) {
    if (update->replaces_all) {
        SL_AUTO(finalize) sqlite3_stmt *clear = NULL;
        SL_TRY(prepare(database, "DELETE FROM entries WHERE sink = ?", &clear, err));
        sqlite3_bind_int64(clear, 1, sink_id);
        SL_TRY(finish(database, clear, err));
    }
    SL_AUTO(finalize) sqlite3_stmt *put = NULL;
    SL_AUTO(finalize) sqlite3_stmt *drop = NULL;
    SL_TRY(prepare(database,
                   "REPLACE INTO entries (sink, key, value, checksum) "
                   "VALUES (?1, ?2, ?3, checksum_of(?1, ?2, ?3))",
                   &put, err));
    SL_TRY(prepare(database, "DELETE FROM entries WHERE sink = ? AND key = ?", &drop, err));
    SL_FOR_EACH (entry, &update->entries->all) {
        sqlite3_stmt *statement = entry->value.data != NULL ? put : drop;
        sqlite3_bind_int64(statement, 1, sink_id);
        bind_text(statement, 2, entry->key);
        if (statement == put)
            bind_blob(put, 3, entry->value);
        SL_TRY(finish(database, statement, err));
    }
    return SL_OK;
}

/* For SL_AUTO. */
static void roll_back_unless_committed(sl_database **database) {
    if (!sqlite3_get_autocommit((*database)->sqlite))
        sqlite3_exec((*database)->sqlite, "ROLLBACK", NULL, NULL, NULL);
}

static sl_status commit(sl_store *base, const char *connector, const sl_store_update *updates,
                        size_t count, sl_error *err) {
    local_store *store = (local_store *)base;
    SL_LOCKED(&store->monitor);
    SL_AUTO(roll_back_unless_committed) sl_database *database = &store->database;
    SL_TRY(sl_database_check_intact(database, err));
    SL_TRY(sl_database_run(database, "BEGIN IMMEDIATE", err));
    for (size_t i = 0; i < count; i++) {
        int64_t sink_id = 0;
        SL_TRY(save_note(database, connector, &updates[i], &sink_id, err));
        SL_TRY(save_entries(database, sink_id, &updates[i], err));
    }
    return sl_database_run(database, "COMMIT", err);
}

static sl_status load_definitions(sl_store *base, json_t *definitions, sl_error *err) {
    enum { CONNECTOR, KIND, TEXT };
    local_store *store = (local_store *)base;
    SL_LOCKED(&store->monitor);
    SL_AUTO(finalize) sqlite3_stmt *row = NULL;
    SL_TRY(prepare(&store->database, "SELECT connector, kind, text FROM definitions ORDER BY 1",
                   &row, err));
    int step;
    while ((step = sqlite3_step(row)) == SQLITE_ROW) {
        const char *connector = (const char *)sqlite3_column_text(row, CONNECTOR);
        if (json_object_get(definitions, connector) == NULL)
            json_object_set_new(definitions, connector, json_object());
        json_object_set_new(json_object_get(definitions, connector),
                            (const char *)sqlite3_column_text(row, KIND),
                            json_string((const char *)sqlite3_column_text(row, TEXT)));
    }
    return step == SQLITE_DONE ? SL_OK : sl_database_fail(&store->database, err);
}

static sl_status define_one(sl_database *database, const char *connector, const char *kind,
                            const char *text, sl_error *err) {
    SL_AUTO(finalize) sqlite3_stmt *change = NULL;
    SL_TRY(prepare(database,
                   text != NULL ? "REPLACE INTO definitions (connector, kind, text, checksum) "
                                  "VALUES (?1, ?2, ?3, checksum_of(?1, ?2, ?3))"
                                : "DELETE FROM definitions WHERE connector = ? AND kind = ?",
                   &change, err));
    bind_text(change, 1, sl_text(connector));
    bind_text(change, 2, sl_text(kind));
    if (text != NULL)
        bind_text(change, 3, sl_text(text));
    return finish(database, change, err);
}

static sl_status define(sl_store *base, const char *connector, const json_t *changes,
                        sl_error *err) {
    local_store *store = (local_store *)base;
    SL_LOCKED(&store->monitor);
    SL_AUTO(roll_back_unless_committed) sl_database *database = &store->database;
    SL_TRY(sl_database_check_intact(database, err));
    SL_TRY(sl_database_run(database, "BEGIN IMMEDIATE", err));
    const char *kind;
    json_t *text;
    json_object_foreach ((json_t *)changes, kind, text)
        SL_TRY(define_one(database, connector, kind, json_string_value(text), err));
    return sl_database_run(database, "COMMIT", err);
}

/* A commit that holds the lock makes the same check, and may be waiting for a slow disk. */
static sl_status check_intact(sl_store *base, sl_error *err) {
    local_store *store = (local_store *)base;
    if (!sl_monitor_try_lock(&store->monitor))
        return SL_OK;
    sl_status status = sl_database_check_intact(&store->database, err);
    sl_monitor_unlock(&store->monitor);
    return status;
}

static void close_store(sl_store *base) {
    local_store *store = (local_store *)base;
    sl_database_close(&store->database);
    sl_monitor_destroy(&store->monitor);
    free(store);
}

sl_status sl_store_open(const char *directory, sl_store_mode mode, sl_store **out, sl_error *err) {
    static const sl_store_ops ops = {.load = load,
                                     .raise_epoch = raise_epoch,
                                     .commit = commit,
                                     .load_definitions = load_definitions,
                                     .define = define,
                                     .close = close_store,
                                     .check_intact = check_intact};
    local_store *store = sl_alloc(sizeof *store);
    store->base.ops = &ops;
    sl_monitor_init(&store->monitor);
    if (sl_database_open(&store->database, directory, mode, err) != SL_OK) {
        close_store(&store->base);
        return err->status;
    }
    *out = &store->base;
    return SL_OK;
}
