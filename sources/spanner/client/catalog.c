#include "spanner/client/catalog.h"

#include <stdio.h>
#include <strings.h>

#include "base/os/clock.h"
#include "base/text/suggest.h"
#include "spanner/client/failure.h"
#include "spanner/client/named_types.h"
#include "spanner/client/result_metadata.h"
#include "spanner/client/streaming_call.h"
#include "spanner/client/table_rows.h"

enum { MAX_ANSWER_BYTES = 64 << 20, REFRESH_POLL_MS = 5 };

/* A result as strings, row after row. A BOOL is YES or NO as in PostgreSQL, and NULL is empty. */
typedef struct answer {
    sl_string_list cells;
    size_t bytes;
    sl_time read_time;
    bool too_old;
} answer;

static void answer_free(answer *self) {
    sl_string_list_free(&self->cells);
}

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    answer *self = context;
    answer_free(self); /* The query may be on its second session. */
    if (!sl_result_metadata_read_time(metadata, &self->read_time))
        return sl_fail(err, SL_FATAL, "the reply has no read timestamp; check the endpoint");
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    answer *self = context;
    self->bytes += row.rest.size;
    if (self->bytes > MAX_ANSWER_BYTES)
        return sl_fail(err, SL_FATAL, "the reply is over %d bytes long", MAX_ANSWER_BYTES);
    for (sl_value value; sl_row_next(&row, &value);)
        sl_string_list_add(&self->cells, value.kind == SL_VALUE_STRING ? value.bytes
                                         : value.kind == SL_VALUE_BOOL
                                             ? sl_text(value.flag ? "YES" : "NO")
                                             : SL_LITERAL(""));
    return SL_OK;
}

static const sl_result_handler answer_handler = {on_metadata, on_row};

static sl_status ask(sl_spanner *client, const sl_statement *statement, answer *out,
                     sl_error *err) {
    sl_rpc_status status;
    if (sl_spanner_run(client, statement, &answer_handler, out, &status, err) != SL_OK)
        return sl_wrap(err, "read INFORMATION_SCHEMA");
    out->too_old = statement->read_time != 0 && status.code != GRPC_STATUS_OK &&
                   sl_spanner_classify(&status) == SL_SPANNER_READ_TOO_OLD;
    if (out->too_old)
        return SL_OK;
    if ((status.code != GRPC_STATUS_OK && sl_spanner_fail(&status, err) != SL_OK) ||
        (out->read_time == 0 && sl_fail(err, SL_RETRY, "the reply is empty") != SL_OK))
        return sl_wrap(err, "read INFORMATION_SCHEMA");
    return SL_OK;
}

/* Valid in both dialects. An option that has no row has its default. */
#define DATABASE_OPTIONS_SQL                                                                       \
    "SELECT option_name, option_value FROM information_schema.database_options"

sl_status sl_catalog_database(sl_spanner *client, sl_database_info *info, sl_error *err) {
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(client, &(sl_statement){.sql = DATABASE_OPTIONS_SQL}, &reply, err));
    *info = (sl_database_info){.now = reply.read_time};
    sl_live_options options = sl_live_options_defaults();
    for (size_t i = 0; i + 1 < reply.cells.count; i += 2) {
        const char *option = reply.cells.items[i], *value = reply.cells.items[i + 1];
        if (strcasecmp(option, "database_dialect") == 0 && strcmp(value, "POSTGRESQL") == 0)
            info->dialect = SL_DIALECT_POSTGRESQL;
        sl_live_options_set(&options, option, value);
    }
    info->version_retention_ms = options.version_retention_ms;
    return SL_OK;
}

static const char *default_schema(sl_dialect dialect) {
    return dialect == SL_DIALECT_POSTGRESQL ? "public" : "";
}

sl_status sl_catalog_is_too_old(sl_spanner *client, sl_time time, bool *is_too_old, sl_error *err) {
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(
        ask(client, &(sl_statement){.sql = DATABASE_OPTIONS_SQL, .read_time = time}, &reply, err));
    *is_too_old = reply.too_old;
    return SL_OK;
}

static sl_statement about_stream(const sl_stream_catalog *catalog, const char *sql, sl_time time) {
    return (sl_statement){.sql = sql,
                          .parameters = {{SL_PARAMETER_STRING, .text = catalog->stream}},
                          .parameter_count = 1,
                          .read_time = time,
                          .priority = &catalog->priority};
}

sl_status sl_catalog_tables(const sl_stream_catalog *catalog, sl_time time,
                            sl_watched_tables *watched, sl_error *err) {
    SL_AUTO_FREE char *sql = sl_table_rows_sql(catalog->dialect == SL_DIALECT_POSTGRESQL);
    sl_statement statement = about_stream(catalog, sql, time);
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(catalog->client, &statement, &reply, err));
    watched->read_time = time != 0 ? time : reply.read_time;
    watched->too_old = reply.too_old;
    if (!reply.too_old)
        sl_table_rows_read(&reply.cells, default_schema(catalog->dialect), &watched->tables);
    SL_FOR_EACH (table, &watched->tables)
        SL_TRY(sl_named_types_resolve(catalog->client, table, watched->read_time, err));
    return SL_OK;
}

sl_status sl_catalog_watch_clause(const sl_stream_catalog *catalog, sl_time time,
                                  sl_watch_clause *clause, sl_error *err) {
    enum { ALL, SCHEMA, TABLE, ALL_COLUMNS, COLUMN, WIDTH };
    bool is_postgresql = catalog->dialect == SL_DIALECT_POSTGRESQL;
    SL_AUTO_FREE char *sql = sl_format(
        "SELECT s.%s, t.table_schema, t.table_name, t.all_columns, w.column_name "
        "FROM information_schema.change_streams s "
        "LEFT JOIN information_schema.change_stream_tables t "
        "ON t.change_stream_name = s.change_stream_name "
        "LEFT JOIN information_schema.change_stream_columns w "
        "ON w.change_stream_name = t.change_stream_name AND w.table_schema = t.table_schema "
        "AND w.table_name = t.table_name WHERE s.change_stream_name = %s",
        is_postgresql ? "\"all\"" : "`all`", is_postgresql ? "$1" : "@p1");
    sl_statement statement = about_stream(catalog, sql, time);
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(catalog->client, &statement, &reply, err));
    for (size_t i = 0; !reply.too_old && i + WIDTH <= reply.cells.count; i += WIDTH) {
        char *const *row = &reply.cells.items[i];
        clause->is_for_all = strcmp(row[ALL], "YES") == 0;
        if (*row[TABLE] != '\0')
            *SL_PUSH(&clause->items) = (sl_watch_item){
                sl_table_name(row[SCHEMA], row[TABLE], default_schema(catalog->dialect)),
                sl_strdup(row[COLUMN]), strcmp(row[ALL_COLUMNS], "YES") == 0};
    }
    return SL_OK;
}

void sl_watch_clause_free(sl_watch_clause *clause) {
    SL_FOR_EACH (item, &clause->items) {
        free(item->table);
        free(item->column);
    }
    free(clause->items.items);
}

sl_status sl_catalog_commit_timestamp_tables(sl_spanner *client, sl_dialect dialect,
                                             const char *column, sl_string_list *tables,
                                             sl_error *err) {
    sl_statement statement = {
        .sql = dialect == SL_DIALECT_POSTGRESQL
                   ? "SELECT table_name FROM information_schema.columns WHERE column_name = $1 AND "
                     "spanner_type = 'spanner.commit_timestamp'"
                   : "SELECT table_name FROM information_schema.column_options WHERE column_name = "
                     "@p1 AND option_name = 'allow_commit_timestamp' AND option_value = 'TRUE'",
        .parameters = {{SL_PARAMETER_STRING, .text = column}},
        .parameter_count = 1};
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(client, &statement, &reply, err));
    SL_FOR_EACH (table, &reply.cells)
        sl_string_list_add(tables, sl_text(*table));
    return SL_OK;
}

static sl_status find_stream(sl_spanner *client, const char *name, sl_stream_info *info,
                             sl_error *err) {
    sl_statement statement = {
        .sql = "SELECT change_stream_name FROM information_schema.change_streams"};
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(client, &statement, &reply, err));

    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < reply.cells.count; i++) {
        if (strcasecmp(reply.cells.items[i], name) == 0) {
            snprintf(info->name, sizeof info->name, "%s", reply.cells.items[i]);
            return SL_OK;
        }
        sl_suggestion_offer(&suggestion, reply.cells.items[i]);
    }
    if (reply.cells.count > 0)
        return sl_fail(err, SL_FATAL, "the database has no change stream \"%s\"; %s", name,
                       sl_suggestion_hint(&suggestion));
    return sl_fail(err, SL_FATAL,
                   "the database has no change stream that this account or role may see; create "
                   "one with CREATE CHANGE STREAM %s FOR ALL, or grant SELECT on it",
                   name);
}

#define OPTIONS_SQL                                                                                \
    "SELECT option_name, option_value FROM information_schema.database_options UNION ALL "         \
    "SELECT option_name, option_value FROM information_schema.change_stream_options "              \
    "WHERE change_stream_name = "

static sl_statement options_statement(sl_dialect dialect, const char *stream) {
    return (sl_statement){.sql = dialect == SL_DIALECT_POSTGRESQL ? OPTIONS_SQL "$1"
                                                                  : OPTIONS_SQL "@p1",
                          .parameters = {{SL_PARAMETER_STRING, .text = stream}},
                          .parameter_count = 1};
}

static void read_options(const answer *reply, sl_stream_info *info) {
    info->options = sl_live_options_defaults();
    info->read_time = reply->read_time;
    for (size_t i = 0; i + 1 < reply->cells.count; i += 2) {
        const char *option = reply->cells.items[i], *value = reply->cells.items[i + 1];
        if (strcasecmp(option, "partition_mode") == 0)
            info->has_mutable_key_ranges = strcasecmp(value, "MUTABLE_KEY_RANGE") == 0;
        else if (strcasecmp(option, "per_placement_tvf") == 0)
            info->has_function_per_placement = strcasecmp(value, "true") == 0;
        else
            sl_live_options_set(&info->options, option, value);
    }
}

sl_status sl_catalog_stream(sl_spanner *client, sl_dialect dialect, const char *name,
                            sl_stream_info *info, sl_error *err) {
    *info = (sl_stream_info){0};
    SL_TRY(find_stream(client, name, info, err));
    sl_statement statement = options_statement(dialect, info->name);
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(client, &statement, &reply, err));
    read_options(&reply, info);
    return SL_OK;
}

/* Whether the function is named <prefix><stream>, or has more after an underscore. */
static bool is_named_after(const char *function, const char *prefix, const char *stream) {
    SL_AUTO_FREE char *start = sl_format("%s%s", prefix, stream);
    size_t size = strlen(start);
    return strncasecmp(function, start, size) == 0 &&
           (function[size] == '\0' || function[size] == '_');
}

/* No view ties a function to its stream, so it belongs to the longest name that it begins with. */
static bool belongs_to_stream(const char *function, const char *prefix, const char *stream,
                              const sl_string_list *streams) {
    SL_FOR_EACH (other, streams)
        if (strlen(*other) > strlen(stream) && is_named_after(function, prefix, *other))
            return false;
    return is_named_after(function, prefix, stream) &&
           strlen(function) > strlen(prefix) + strlen(stream);
}

sl_status sl_catalog_placement_functions(const sl_stream_catalog *catalog, const char *prefix,
                                         sl_string_list *functions, sl_time *read_time,
                                         sl_error *err) {
    sl_statement statement = {
        .sql = "SELECT 'function', routine_name FROM information_schema.routines UNION ALL "
               "SELECT 'placement', placement_name FROM information_schema.placements UNION ALL "
               "SELECT 'stream', change_stream_name FROM information_schema.change_streams",
        .priority = &catalog->priority};
    SL_AUTO(answer_free) answer reply = {0};
    SL_TRY(ask(catalog->client, &statement, &reply, err));
    *read_time = reply.read_time;
    char **cells = reply.cells.items;
    SL_AUTO(sl_string_list_free) sl_string_list streams = {0};
    size_t placements = 0;
    for (size_t i = 0; i + 1 < reply.cells.count; i += 2) {
        placements += strcmp(cells[i], "placement") == 0;
        if (strcmp(cells[i], "stream") == 0)
            sl_string_list_add(&streams, sl_text(cells[i + 1]));
    }
    for (size_t i = 0; i + 1 < reply.cells.count; i += 2)
        if (strcmp(cells[i], "function") == 0 &&
            belongs_to_stream(cells[i + 1], prefix, catalog->stream, &streams))
            sl_string_list_add(functions, sl_text(cells[i + 1]));
    if (functions->count < placements)
        return sl_fail(err, SL_FATAL,
                       "the database has %zu placements, but INFORMATION_SCHEMA shows only %zu of "
                       "the read functions of change stream %s, so changes would be missed; grant "
                       "the role EXECUTE on each",
                       placements, functions->count, catalog->stream);
    return SL_OK;
}

/* The client's own thread makes this query without waiting for it, so that an outage does not hold
 * up that thread's other work. */
struct sl_stream_refresh {
    answer reply;       /* First, so that the refresh can be answer_handler's context. */
    int64_t started_ms; /* Every message is awaited from then, so one timeout covers them all. */
    sl_call_group group;
    sl_streaming_call call; /* Idle once the query is over. */
    sl_error failure;       /* Its status is SL_OK while there is none. */
};

static void on_refresh_decoded(void *context, size_t message_bytes) {
    (void)message_bytes;
    sl_stream_refresh *refresh = context;
    sl_streaming_call_await(&refresh->call, refresh->started_ms);
}

static void on_refresh_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    (void)status;
    ((sl_stream_refresh *)context)->failure = *err;
}

sl_stream_refresh *sl_stream_refresh_start(sl_spanner *client, sl_dialect dialect,
                                           const char *name) {
    static const sl_streaming_call_ops ops = {.decoded = on_refresh_decoded,
                                              .failed = on_refresh_failed,
                                              .silence_reason = "no answer in time"};
    sl_blocking_client *own = sl_spanner_blocking_client(client);
    sl_stream_refresh *refresh = sl_alloc(sizeof *refresh);
    refresh->started_ms = sl_clock_ms();
    refresh->group =
        (sl_call_group){&ops, client, own->loop, .silence_timeout_ms = SL_SPANNER_CALL_TIMEOUT_MS};
    refresh->call =
        sl_streaming_call_make(&refresh->group, &own->channels, &answer_handler, refresh);
    sl_statement statement = options_statement(dialect, name);
    if (sl_streaming_call_start(&refresh->call, &statement))
        sl_streaming_call_await(&refresh->call, refresh->started_ms);
    else
        sl_fail(&refresh->failure, SL_RETRY, "there is no session or no token yet");
    return refresh;
}

sl_status sl_stream_refresh_poll(sl_stream_refresh *refresh, sl_stream_info *info, bool *is_over,
                                 sl_error *err) {
    int64_t until_ms = sl_clock_ms() + REFRESH_POLL_MS;
    while (refresh->call.state != SL_CALL_IDLE && sl_clock_ms() < until_ms)
        refresh->group.loop->run(refresh->group.loop, until_ms);
    sl_streaming_call_poll(&refresh->call, until_ms);
    *is_over = refresh->call.state == SL_CALL_IDLE;
    if (refresh->failure.status != SL_OK) {
        *err = refresh->failure;
        return sl_wrap(err, "read INFORMATION_SCHEMA");
    }
    if (*is_over)
        read_options(&refresh->reply, info);
    return SL_OK;
}

void sl_stream_refresh_free(sl_stream_refresh **refresh) {
    if (*refresh == NULL)
        return;
    sl_streaming_call_end(&(*refresh)->call);
    answer_free(&(*refresh)->reply);
    free(*refresh);
    *refresh = NULL;
}
