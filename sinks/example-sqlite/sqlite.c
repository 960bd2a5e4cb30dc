/* A sink that takes typed rows. It keeps a copy of each table in a SQLite file, exactly once, by
 * committing the host's checkpoint with the rows. docs/guide/plugins.md walks through it.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <libgen.h>
#include <math.h>
#include <spanline/sink.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        sl_status tried = (call);                                                                  \
        if (tried != SL_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

enum { BUSY_TIMEOUT_MS = 2000, CACHED_TABLES = 1024 };

typedef struct sqlite_config {
    const char *path;
} sqlite_config;

static const sl_option options[] = {
    {.name = "path",
     .type = SL_OPTION_PATH,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sqlite_config, path),
     .help = "The database file. Give each sink its own."},
};

/* The statements for one schema of a table. Parameter N of each is the schema's Nth column. */
typedef struct table_writer {
    const sl_table_schema *schema;
    sqlite3_stmt *remove, *insert;
} table_writer;

struct sl_sink {
    const sl_setup *setup;
    const char *path;
    sqlite3 *db;
    bool only_reads;    /* For check. */
    int64_t epoch;      /* The file's count of opens, as this one left it. */
    int64_t answer;     /* The first value that the last query gave, or 0. */
    sqlite3_stmt *rows; /* The last query. */
    sqlite3_stmt *put_entry, *remove_entry;
    table_writer tables[CACHED_TABLES]; /* By table_index. */
};

static const sl_host *host;

/* SQL ------------------------------------------------------------------------------------------*/

static sl_status checked(const sl_sink *sink, int code, sl_error *err) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return SL_OK;
    bool may_pass =
        code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_NOMEM;
    return host->fail(err, may_pass ? SL_RETRY : SL_FATAL, "%s: %s", sink->path,
                      code == SQLITE_NOMEM ? "out of memory" : sqlite3_errmsg(sink->db));
}

/* Replaces *statement. Frees `sql`, which is NULL if there was no memory for it. */
static sl_status prepare(const sl_sink *sink, sqlite3_stmt **statement, char *sql, sl_error *err) {
    sqlite3_finalize(*statement);
    *statement = NULL;
    int code = sql != NULL ? sqlite3_prepare_v2(sink->db, sql, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return checked(sink, code, err);
}

static sl_status run(const sl_sink *sink, sqlite3_stmt *statement, sl_error *err) {
    sqlite3_step(statement);
    return checked(sink, sqlite3_reset(statement), err); /* It repeats the step's failure. */
}

/* Sets sink->answer. In the format, %Q quotes a text and "%w" a name. */
static sl_status query(sl_sink *sink, sl_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    TRY(prepare(sink, &sink->rows, sql, err));
    sink->answer = sqlite3_step(sink->rows) == SQLITE_ROW ? sqlite3_column_int64(sink->rows, 0) : 0;
    return checked(sink, sqlite3_reset(sink->rows), err);
}

/* Tables ---------------------------------------------------------------------------------------*/

/* SQLite converts values to a column's type, so NUMERIC would lose digits, and REAL the sign of -0.
 * And an INTEGER key would replace NULL with a number, which an INT does not. */
static const char *declared_type(const sl_column_schema *column) {
    switch (column->is_array ? SL_TYPE_JSON : column->type) {
    case SL_TYPE_BOOL:
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return "INT";
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return "";
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        return "BLOB";
    default:
        return "TEXT";
    }
}

static int bind(const sl_sink *sink, sqlite3_stmt *statement, const sl_column_schema *column,
                const sl_cell *cell, int place) {
    if (cell->state != SL_CELL_VALUE)
        return sqlite3_bind_null(statement, place);
    sl_type_code type = column->is_array ? SL_TYPE_JSON : column->type;
    if (type == SL_TYPE_BOOL)
        return sqlite3_bind_int(statement, place, cell->boolean);
    if (type == SL_TYPE_INT64 || type == SL_TYPE_ENUM)
        return sqlite3_bind_int64(statement, place, cell->integer);
    /* SQLite would store NaN as NULL, so it goes as text. */
    if ((type == SL_TYPE_FLOAT32 || type == SL_TYPE_FLOAT64) && !isnan(cell->real))
        return sqlite3_bind_double(statement, place, cell->real);
    if (type == SL_TYPE_BYTES || type == SL_TYPE_PROTO)
        return sqlite3_bind_blob64(statement, place, cell->bytes.data, cell->bytes.size,
                                   SQLITE_STATIC);
    sl_bytes text = host->cell_text(sink->setup->context, column, cell);
    return sqlite3_bind_text64(statement, place, text.data, text.size, SQLITE_TRANSIENT,
                               SQLITE_UTF8);
}

static sl_status create_table(sl_sink *sink, const sl_table_schema *table, sl_error *err) {
    sqlite3_str *sql = sqlite3_str_new(sink->db);
    sqlite3_str_appendf(sql, "CREATE TABLE \"%w\" (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s\"%w\" %s", i > 0 ? ", " : "", table->columns[i]->name,
                            declared_type(table->columns[i]));
    for (size_t i = 0; i < table->key_count; i++)
        sqlite3_str_appendf(sql, ", %s\"%w\"", i == 0 ? "PRIMARY KEY (" : "",
                            table->columns[table->key[i]]->name);
    sqlite3_str_appendall(sql, table->key_count > 0 ? "))" : ")");
    TRY(prepare(sink, &sink->rows, sqlite3_str_finish(sql), err));
    return run(sink, sink->rows, err);
}

/* Never drops a column, since in a backlog an older schema can follow a newer one. */
static sl_status fit_table(sl_sink *sink, const sl_table_schema *table, sl_error *err) {
    TRY(query(sink, err, "SELECT 1 FROM sqlite_schema WHERE name = %Q", table->name));
    if (!sink->answer)
        return sink->only_reads ? SL_OK : create_table(sink, table, err);
    TRY(query(sink, err, "SELECT sum(pk > 0) FROM pragma_table_info(%Q)", table->name));
    const char *misfit = (size_t)sink->answer != table->key_count ? "the key" : NULL;
    for (size_t i = 0; i < table->column_count && misfit == NULL; i++) {
        const char *name = table->columns[i]->name, *type = declared_type(table->columns[i]);
        bool is_key = table->columns[i]->key_place > 0;
        /* Spanner can change STRING to BYTES and back, and SQLite converts neither. A name that
         * differs only in case is another column's, and SQLite cannot have both. */
        TRY(query(sink, err,
                  "SELECT iif(name = %Q AND (pk > 0) = %d AND (type = %Q OR pk = 0 AND type IN "
                  "('TEXT', 'BLOB') AND %Q IN ('TEXT', 'BLOB')), 1, -1) FROM pragma_table_info(%Q) "
                  "WHERE name = %Q COLLATE NOCASE",
                  name, is_key, type, type, table->name, name));
        if (sink->answer < 0 || (sink->answer == 0 && is_key))
            misfit = name;
        else if (sink->answer == 0 && !sink->only_reads)
            TRY(query(sink, err, "ALTER TABLE \"%w\" ADD \"%w\" %s", table->name, name, type));
    }
    if (misfit == NULL)
        return SL_OK;
    return host->fail(err, SL_FATAL,
                      "%s: in table %s, %s differs from what the file has. Add the table to "
                      "exclude_tables, or start again with a new connector and file",
                      sink->path, table->name, misfit);
}

static sl_status use_schema(sl_sink *sink, table_writer *writer, const sl_table_schema *table,
                            sl_error *err) {
    TRY(fit_table(sink, table, err));
    writer->schema = table;
    /* IS finds a key that holds a NULL, which = and INSERT OR REPLACE do not. */
    sqlite3_str *sql = sqlite3_str_new(sink->db);
    sqlite3_str_appendf(sql, "DELETE FROM \"%w\" WHERE 1", table->name);
    for (size_t i = 0; i < table->key_count; i++)
        sqlite3_str_appendf(sql, " AND \"%w\" IS ?%u", table->columns[table->key[i]]->name,
                            table->key[i] + 1);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s\"%w\"", i > 0 ? ", " : " RETURNING ", table->columns[i]->name);
    TRY(prepare(sink, &writer->remove, sqlite3_str_finish(sql), err));

    sql = sqlite3_str_new(sink->db);
    sqlite3_str_appendf(sql, "INSERT INTO \"%w\" ", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s\"%w\"", i > 0 ? ", " : "(", table->columns[i]->name);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendall(sql, i > 0 ? ", ?" : ") VALUES (?");
    sqlite3_str_appendall(sql, ")");
    return prepare(sink, &writer->insert, sqlite3_str_finish(sql), err);
}

/* Every change replaces its whole row, so a backfill or a rewind needs nothing more. A cell that is
 * not captured keeps its value in an UPDATE, and is NULL in an INSERT, which did not set it. */
static sl_status apply(sl_sink *sink, const sl_record *record, sl_error *err) {
    const sl_table_schema *table = record->schema->table;
    table_writer *writer = &sink->tables[record->table_index % CACHED_TABLES];
    if (writer->schema != table)
        TRY(use_schema(sink, writer, table, err));
    sl_typed_rows rows;
    host->read_rows(sink->setup->context, record, &rows, sizeof rows);
    const sl_cell *row = rows.after != NULL ? rows.after : rows.before;
    for (int i = 0; i < (int)table->column_count; i++)
        if (table->columns[i]->key_place > 0)
            TRY(checked(sink, bind(sink, writer->remove, table->columns[i], &row[i], i + 1), err));
    bool keeps = sqlite3_step(writer->remove) == SQLITE_ROW && record->operation == SL_UPDATE;
    for (int i = 0; rows.after != NULL && i < (int)table->column_count; i++) {
        int code =
            keeps && row[i].state == SL_CELL_NOT_CAPTURED
                ? sqlite3_bind_value(writer->insert, i + 1, sqlite3_column_value(writer->remove, i))
                : bind(sink, writer->insert, table->columns[i], &row[i], i + 1);
        TRY(checked(sink, code, err));
    }
    TRY(checked(sink, sqlite3_reset(writer->remove), err));
    return rows.after != NULL ? run(sink, writer->insert, err) : SL_OK;
}

/* Transactions ---------------------------------------------------------------------------------*/

/* Starts a transaction unless one is open. It holds the file's write lock until flush. */
static sl_status begin(sl_sink *sink, sl_error *err) {
    if (!sqlite3_get_autocommit(sink->db))
        return SL_OK;
    TRY(query(sink, err, "BEGIN IMMEDIATE"));
    TRY(query(sink, err, "SELECT epoch FROM spanline_writer"));
    if (sink->answer != sink->epoch)
        return host->fail(err, SL_FATAL, "%s: another worker or sink has taken it over",
                          sink->path);
    return SL_OK;
}

static sl_status sqlite_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    for (size_t i = 0; i < host->batch_count(batch); i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        TRY(begin(sink, err));
        TRY(apply(sink, &record, err));
    }
    return SL_OK;
}

/* The rows and the position become durable and visible together, or not at all. */
static sl_status sqlite_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    if (commit->entry_count == 0)
        return SL_OK;
    TRY(begin(sink, err));
    for (size_t i = 0; i < commit->entry_count; i++) {
        sl_bytes key = commit->entries[i].key, value = commit->entries[i].value;
        sqlite3_stmt *statement = value.data != NULL ? sink->put_entry : sink->remove_entry;
        int code = sqlite3_bind_blob64(statement, 1, key.data, key.size, SQLITE_STATIC);
        if (code == SQLITE_OK && value.data != NULL)
            code = sqlite3_bind_blob64(statement, 2, value.data, value.size, SQLITE_STATIC);
        TRY(checked(sink, code, err));
        TRY(run(sink, statement, err));
    }
    return query(sink, err, "COMMIT");
}

static sl_bytes column_bytes(sqlite3_stmt *row, int index) {
    const char *data = sqlite3_column_blob(row, index); /* NULL if it is empty. */
    return (sl_bytes){data != NULL ? data : "", (size_t)sqlite3_column_bytes(row, index)};
}

/* Gives the host its checkpoint, and fits the tables. A file with no checkpoint is no one's yet. */
static sl_status load(sl_sink *sink, sl_error *err) {
    const sl_setup *setup = sink->setup;
    TRY(query(sink, err,
              "SELECT 1 FROM spanline_writer, spanline_checkpoint WHERE name != json_array(%Q, %Q)",
              setup->connector, setup->sink));
    if (sink->answer)
        return host->fail(err, SL_FATAL, "%s is another sink's; give each its own", sink->path);
    TRY(prepare(sink, &sink->rows, sqlite3_mprintf("SELECT * FROM spanline_checkpoint"), err));
    while (sqlite3_step(sink->rows) == SQLITE_ROW)
        host->restore(setup->context,
                      &(sl_entry){column_bytes(sink->rows, 0), column_bytes(sink->rows, 1)});
    TRY(checked(sink, sqlite3_reset(sink->rows), err));

    for (size_t i = 0; i < setup->tables.count; i++) { /* Readers should find empty tables too. */
        const sl_table_schema *table = host->table_schema(setup->context, i);
        if (table != NULL)
            TRY(fit_table(sink, table, err));
    }
    return SL_OK;
}

/* Fences any earlier writer. The file counts its own epochs, because setup->epoch starts again if
 * state_dir is lost. */
static sl_status take_over(sl_sink *sink, sl_error *err) {
    static const char start[] =
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN IMMEDIATE;"
        "CREATE TABLE IF NOT EXISTS spanline_writer (id INTEGER PRIMARY KEY, name, epoch);"
        "CREATE TABLE IF NOT EXISTS spanline_checkpoint (key ANY PRIMARY KEY, value)";
    TRY(checked(sink, sqlite3_exec(sink->db, start, NULL, NULL, NULL), err));
    TRY(load(sink, err));
    TRY(query(sink, err,
              "INSERT INTO spanline_writer VALUES (1, json_array(%Q, %Q), 1) ON CONFLICT DO "
              "UPDATE SET name = excluded.name, epoch = epoch + 1 RETURNING epoch",
              sink->setup->connector, sink->setup->sink));
    sink->epoch = sink->answer;
    TRY(prepare(sink, &sink->put_entry,
                sqlite3_mprintf("REPLACE INTO spanline_checkpoint VALUES (?, ?)"), err));
    TRY(prepare(sink, &sink->remove_entry,
                sqlite3_mprintf("DELETE FROM spanline_checkpoint WHERE key = ?"), err));
    return query(sink, err, "COMMIT");
}

/* The plugin -----------------------------------------------------------------------------------*/

/* Leaves sink->db NULL if it only reads, and the file has yet to be made. */
static sl_status open_file(sl_sink *sink, const sl_setup *setup, sl_error *err) {
    sink->setup = setup;
    sink->path = ((const sqlite_config *)setup->config)->path;
    if (strchr(setup->sink, '.') != NULL) /* It writes for a replay, or for dead letters. */
        return host->fail(err, SL_FATAL,
                          "past changes would replace newer rows, so even --force cannot send "
                          "them here. Rewind the connector, or ask for a backfill");
    /* The dot keeps SQLite from taking a path for a URI, or for :memory:. */
    char *name = sqlite3_mprintf("%s%s", *sink->path == '/' ? "" : "./", sink->path);
    if (name == NULL)
        return checked(sink, SQLITE_NOMEM, err);
    int problem = access(name, R_OK | W_OK) == 0 ? 0 : errno, code = SQLITE_OK;
    if (problem == 0 || (problem == ENOENT && !sink->only_reads))
        code = sqlite3_open(name, &sink->db);
    if (problem == 0 || problem == ENOENT) /* SQLite makes other files beside it. */
        problem = access(dirname(name), W_OK) == 0 ? 0 : errno;
    sqlite3_free(name);
    if (problem != 0)
        return host->fail(err, SL_FATAL, "cannot write %s: %s", sink->path, strerror(problem));
    if (sink->db != NULL && code == SQLITE_OK)
        code = sqlite3_busy_timeout(sink->db, BUSY_TIMEOUT_MS);
    return checked(sink, code, err);
}

/* SQLite rolls back what flush has not committed. */
static void close_file(sl_sink *sink) {
    for (sqlite3_stmt *left; sink->db != NULL && (left = sqlite3_next_stmt(sink->db, NULL));)
        sqlite3_finalize(left);
    sqlite3_close(sink->db);
}

static void sqlite_close(sl_sink *sink) {
    close_file(sink);
    free(sink);
}

static sl_status sqlite_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    sl_sink *sink = calloc(1, sizeof *sink);
    if (sink == NULL)
        return host->fail(err, SL_RETRY, "out of memory");
    if (open_file(sink, setup, err) != SL_OK || take_over(sink, err) != SL_OK) {
        sqlite_close(sink);
        return err->status;
    }
    *opened = sink;
    return SL_OK;
}

static sl_status sqlite_check(const sl_setup *setup, sl_error *err) {
    sl_sink sink = {.only_reads = true};
    sl_status status = open_file(&sink, setup, err);
    if (status == SL_OK && sink.db != NULL)
        status = query(&sink, err, "SELECT 1 FROM sqlite_schema WHERE name = 'spanline_writer'");
    if (status == SL_OK && sink.answer)
        status = load(&sink, err);
    close_file(&sink);
    return status;
}

/* For `spanline plugin-test`: the text of each row that is there now. */
static sl_status sqlite_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                  sl_error *err) {
    sl_sink sink = {0};
    sl_status status = open_file(&sink, setup, err);
    for (size_t i = 0; i < setup->tables.count && status == SL_OK; i++) {
        char *sql = sqlite3_mprintf("SELECT * FROM \"%w\"", setup->tables.items[i]);
        status = prepare(&sink, &sink.rows, sql, err);
        while (status == SL_OK && sqlite3_step(sink.rows) == SQLITE_ROW)
            for (int column = 0; column < sqlite3_column_count(sink.rows); column++)
                visit(state, column_bytes(sink.rows, column));
    }
    close_file(&sink);
    return status;
}

static sl_status sqlite_validate(const sl_setup *setup, sl_error *err) {
    if (setup->is_clustered || setup->task_count > 1)
        return host->fail(err, SL_FATAL, "a SQLite file needs a lone worker, with one task");
    return SL_OK;
}

static sl_row_request sqlite_wants_rows(const void *config) {
    (void)config;
    return SL_WANTS_NEW_ROWS;
}

static sl_delivery sqlite_delivery(const void *config) {
    (void)config;
    return SL_TRANSACTIONAL;
}

static sl_sink_traits sqlite_traits(const sl_setup *setup) {
    (void)setup;
    return SL_SINK_MIRRORS_TABLES;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "sqlite",
        .summary = "A copy of the tables in a SQLite file, exactly once.",
        .options = options,
        .option_count = sizeof options / sizeof options[0],
        .option_size = sizeof options[0],
        .config_size = sizeof(sqlite_config),
        .open = sqlite_open,
        .write = sqlite_write,
        .flush = sqlite_flush,
        .close = sqlite_close,
        .validate = sqlite_validate,
        .check = sqlite_check,
        .delivery = sqlite_delivery,
        .read_back = sqlite_read_back,
        .traits = sqlite_traits,
        .wants_rows = sqlite_wants_rows,
    };
    host = the_host;
    return host->size >= sizeof *host ? &plugin : NULL; /* An older host has no typed rows. */
}
