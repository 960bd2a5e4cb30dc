#include "spanner/query/source.h"

#include <inttypes.h>

#include "base/os/clock.h"
#include "base/text/decimal.h"
#include "base/text/time_input.h"
#include "model/sort_key.h"
#include "spanner/client/failure.h"
#include "spanner/client/sql_text.h"
#include "spanner/query/query.h"
#include "spanner/scan/scanner.h"

static sl_query *query_of(const sl_source *source) {
    return (sl_query *)source;
}

static sl_status run(sl_query *query, const sl_statement *statement, sl_result_handler handler,
                     void *context, sl_error *err) {
    sl_rpc_status status;
    SL_TRY(sl_spanner_run(query->client, statement, &handler, context, &status, err));
    if (status.code == GRPC_STATUS_OK)
        return SL_OK;
    sl_spanner_fail(&status, err);
    return sl_wrap(err, "query");
}

/* Opening --------------------------------------------------------------------------------------*/

static sl_status read_schema(void *context, sl_bytes metadata, sl_error *err) {
    sl_query *query = context;
    sl_result_schema_free(&query->schema);
    return sl_result_schema_read(&query->schema, query->config, metadata, err);
}

static sl_status probe_with(sl_query *query, sl_parameter bookmark, sl_error *err) {
    SL_AUTO(sl_sql_free)
    sl_sql sql = {
        .config = query->config, .dialect = query->dialect, .bookmark = bookmark, .is_trial = true};
    SL_TRY(sl_sql_unordered(&sql, err));
    SL_TRY(run(query, &sql.statement, (sl_result_handler){read_schema, sl_result_ignore_row}, query,
               err));
    return query->schema.columns.count > 0 ? SL_OK
                                           : sl_fail(err, SL_RETRY, "query: the reply is empty");
}

/* The bookmark's type is the column's, which only this query can tell. So it tries those that the
 * initial value could be of. If none will do, the error is that of the likeliest. */
static sl_status probe(sl_query *query, sl_error *err) {
    const char *initial = query->config->initial_value;
    if (initial == NULL)
        return probe_with(query, (sl_parameter){0}, err);
    sl_parameter guess = sl_parameter_guess(initial);
    if (sl_timestamp_parse(sl_text(initial), &(sl_timestamp){0}))
        guess.type = SL_PARAMETER_TIMESTAMP;
    sl_status status = probe_with(query, guess, err);
    if (status != SL_FATAL || !sl_decimal_parse(sl_text(initial), &(sl_decimal){0}))
        return status;

    const sl_parameter_type others[] = {
        query->dialect == SL_DIALECT_POSTGRESQL ? SL_PARAMETER_PG_NUMERIC : SL_PARAMETER_NUMERIC,
        SL_PARAMETER_STRING};
    for (size_t i = 0; i < SL_COUNT(others); i++) {
        sl_error other;
        status = probe_with(query, (sl_parameter){.type = others[i], .text = initial}, &other);
        if (status == SL_RETRY)
            *err = other;
        if (status != SL_FATAL)
            break;
    }
    return status;
}

static const char *example_of(const sl_column *column) {
    switch (column->type.code) {
    case SL_TYPE_TIMESTAMP:
        return "2026-01-01T00:00:00Z";
    case SL_TYPE_DATE:
        return "2026-01-01";
    case SL_TYPE_UUID:
        return "00000000-0000-0000-0000-000000000000";
    default:
        return "0";
    }
}

static sl_status check_initial_value(const sl_query *query, sl_error *err) {
    const char *text = query->config->initial_value;
    const sl_column *column = query->schema.order[0];
    SL_AUTO(sl_buffer_free) sl_buffer sort_key = {0};
    if (text == NULL || sl_sort_key_add(&sort_key, column->type.code, sl_text(text), false))
        return SL_OK;
    if (column->type.code == SL_TYPE_TIMESTAMP &&
        sl_time_input_read(text, "", &(sl_time){0}, err) != SL_OK)
        return sl_wrap(err, "replication.initial_value: it is not a value of column %s",
                       column->name.data);
    return sl_fail(
        err, SL_FATAL,
        "replication.initial_value: it is not a value of column %s; write one such as \"%s\"",
        column->name.data, example_of(column));
}

/* Has Spanner judge the statement that a pass makes once it has a bookmark. */
static sl_status try_rows(sl_query *query, sl_error *err) {
    const sl_result_schema *schema = &query->schema;
    const char *initial = query->config->initial_value;
    SL_AUTO(sl_sql_free)
    sl_sql sql = {.config = query->config,
                  .dialect = query->dialect,
                  .bookmark =
                      sl_bookmark_for(&schema->order[0]->type,
                                      initial != NULL ? initial : example_of(schema->order[0])),
                  .is_trial = true};
    SL_TRY(sl_sql_rows(&sql, schema->order, schema->order_count, (sl_shard){0}, err));
    return run(query, &sql.statement,
               (sl_result_handler){sl_result_ignore_metadata, sl_result_ignore_row}, NULL, err);
}

/* A result does not say where a column comes from, so this goes by the names in the query. */
static sl_status check_commit_timestamp(sl_query *query, sl_error *err) {
    const sl_column *column = query->schema.order[0];
    SL_AUTO(sl_string_list_free) sl_string_list tables = {0};
    if (column->type.code == SL_TYPE_TIMESTAMP)
        SL_TRY(sl_catalog_commit_timestamp_tables(query->client, query->dialect, column->name.data,
                                                  &tables, err));
    SL_FOR_EACH (table, &tables)
        if (sl_sql_mentions(query->config->query, sl_text(*table),
                            query->dialect == SL_DIALECT_POSTGRESQL))
            return SL_OK;
    return sl_fail(
        err, SL_FATAL,
        "replication.column: %s is not known to be a commit timestamp, so a row that commits late, "
        "with a value below the bookmark, would be missed. Follow a commit timestamp column under "
        "its own name, or add accept_missed_rows = true to replication",
        column->name.data);
}

static sl_status connect_and_probe(sl_query *query, const sl_source_setup *setup, sl_error *err) {
    const sl_query_config *config = query->config;
    SL_TRY(sl_spanner_connect(&config->spanner, setup, &query->client, err));
    sl_database_info database;
    SL_TRY(sl_catalog_database(query->client, &database, err));
    query->dialect = database.dialect;
    query->facts.is_postgresql = database.dialect == SL_DIALECT_POSTGRESQL;
    query->clock_offset = database.now - (sl_clock_ms() + 1) * SL_MILLISECOND;
    if (config->staleness_ms >= database.version_retention_ms)
        return sl_fail(err, SL_FATAL,
                       "staleness: it must be less than the database's version_retention_period");
    sl_setting_error refusal;
    if (sl_query_config_check_text(config, query->facts.is_postgresql, &refusal) != SL_OK)
        return sl_fail(err, SL_FATAL, "query: %s", refusal.reason.message);
    SL_TRY(probe(query, err));
    SL_TRY(check_initial_value(query, err));
    SL_TRY(try_rows(query, err));
    if (config->shards > 1 && query->schema.order[0]->type.code != SL_TYPE_INT64)
        return sl_fail(err, SL_FATAL,
                       "shards: they are ranges of the first key column, and %s is not an INT64; "
                       "put one first in key",
                       query->schema.order[0]->name.data);
    if (config->replication == SL_REPLICATION_INCREMENTAL && !config->accepts_missed_rows)
        return check_commit_timestamp(query, err);
    return SL_OK;
}

static void close_query(sl_source *source) {
    sl_query *query = query_of(source);
    sl_spanner_close(query->client);
    sl_result_schema_free(&query->schema);
    sl_string_list_free(&query->fact_texts);
    free(query);
}

static sl_status open_query(const sl_source_setup *setup, sl_source **out, sl_error *err) {
    sl_query *query = sl_alloc(sizeof *query);
    *query = (sl_query){.config = setup->config, .log = setup->log};
    query->facts = sl_spanner_facts(&query->config->spanner, &query->fact_texts);
    query->facts.id_table = query->config->table;
    query->facts.id_column = query->config->column;
    *out = (sl_source *)query;
    if (connect_and_probe(query, setup, err) == SL_OK)
        return SL_OK;
    close_query(*out);
    *out = NULL;
    return err->status;
}

/* The first position ---------------------------------------------------------------------------*/

static sl_time now(const sl_source *source) {
    return sl_clock_ms() * SL_MILLISECOND + query_of(source)->clock_offset;
}

/* Leaves them 0 if there is no row. */
static sl_status read_bounds(void *context, sl_wire row, sl_error *err) {
    int64_t *bounds = context;
    sl_value value;
    for (size_t i = 0; i < 2 && sl_row_next(&row, &value); i++)
        if (value.kind == SL_VALUE_STRING && !sl_bytes_to_int64(value.bytes, &bounds[i]))
            return sl_fail(err, SL_FATAL, "shards: the key's bounds are not integers");
    return SL_OK;
}

static void add_shard(sl_beginning *beginning, const sl_query_config *config, sl_shard shard) {
    SL_AUTO_FREE char *token = sl_shard_token(shard);
    sl_cursor_add_start(&sl_children_add(&beginning->scans, sl_text(token))->cursor, config, 0);
}

static sl_status first_position(sl_source *source, sl_time waited, sl_beginning *beginning,
                                sl_error *err) {
    (void)waited;
    sl_query *query = query_of(source);
    const sl_query_config *config = query->config;
    beginning->start = now(source) - config->staleness_ms * SL_MILLISECOND;
    beginning->start -= beginning->start % SL_MICROSECOND;

    int64_t bounds[2] = {0};
    SL_AUTO(sl_sql_free) sl_sql sql = {.config = config, .dialect = query->dialect};
    if (config->shards > 1) {
        SL_TRY(sl_sql_bounds(&sql, query->schema.order[0], err));
        sql.statement.timeout_ms = config->silence_timeout_ms; /* It may scan every row. */
        SL_TRY(run(query, &sql.statement,
                   (sl_result_handler){sl_result_ignore_metadata, read_bounds}, bounds, err));
    }
    __int128 width = (__int128)bounds[1] - bounds[0] + 1;
    int64_t count = (int64_t)SL_MIN(config->shards, width);
    SL_AUTO_FREE char *low = NULL;
    for (int64_t i = 1; i < count; i++) {
        char *high = sl_format("%" PRId64, (int64_t)(bounds[0] + width * i / count));
        add_shard(beginning, config, (sl_shard){low, high});
        free(low);
        low = high;
    }
    add_shard(beginning, config, (sl_shard){low, NULL});
    return SL_OK;
}

/* The rest of the interface --------------------------------------------------------------------*/

static sl_time end(const void *config) {
    (void)config;
    return SL_TIME_MAX;
}

static bool is_bounded(const void *config) {
    return ((const sl_query_config *)config)->poll_interval_ms == 0;
}

static sl_status check_position(sl_source *source, sl_time low_watermark, sl_error *err) {
    (void)source, (void)low_watermark, (void)err;
    return SL_OK;
}

static int64_t retention_ms(const sl_source *source) {
    (void)source;
    return SL_NEVER;
}

static char *describe(const sl_source *source) {
    const sl_query *query = query_of(source);
    const sl_query_config *config = query->config;
    SL_AUTO_FREE char *caller = sl_spanner_describe_caller(query->client);
    return sl_format(
        "a query of %s as table %s (%s, %s%s) at %s %s", config->spanner.database, config->table,
        query->dialect == SL_DIALECT_POSTGRESQL ? "PostgreSQL" : "GoogleSQL",
        config->column != NULL ? "incremental by " : "full",
        config->column != NULL ? config->column : "", sl_spanner_endpoint(query->client)->target,
        caller != NULL ? caller : "(SPANNER_EMULATOR_HOST)");
}

static const sl_source_facts *facts(const sl_source *source) {
    return &query_of(source)->facts;
}

static sl_status list_tables(sl_source *source, sl_table_list *tables, sl_error *err) {
    (void)err;
    const sl_query *query = query_of(source);
    *SL_PUSH(tables) =
        (sl_table_info){sl_strdup(query->config->table), sl_columns_copy(query->schema.columns)};
    return SL_OK;
}

/* A query may take a while to give its first row. */
static int64_t usual_pause_ms(const sl_source *source) {
    return query_of(source)->config->poll_interval_ms + 5000;
}

static uint64_t retries(const sl_source *source) {
    return sl_spanner_retries(query_of(source)->client);
}

static int64_t longest_pause_ms(const sl_source *source) {
    const sl_query_config *config = query_of(source)->config;
    return config->poll_interval_ms + SL_MIN(config->silence_timeout_ms, 30000);
}

static sl_status maintain(sl_source *source, sl_error *err) {
    return sl_spanner_maintain(query_of(source)->client, err);
}

static sl_reader *open_reader(sl_source *source, sl_loop *loop) {
    sl_query *query = query_of(source);
    return sl_scanner_open(
        (sl_scanner_setup){query->client, query->log, query->config->silence_timeout_ms, query},
        loop);
}

const sl_source_type sl_query_source = {
    .name = "spanner-query",
    .summary = "The rows of a Cloud Spanner query, in full or from a bookmark on, once or polled.",
    .options = SL_OPTION_TABLE(sl_query_options),
    .config_size = sizeof(sl_query_config),
    .has_keys_in_tokens = true,
    .identity_settings = "the database, query, params, key and replication",

    .validate = sl_query_config_validate,
    .identity = sl_query_config_identity,
    .end = end,
    .is_bounded = is_bounded,

    .open = open_query,
    .first_position = first_position,
    .check_position = check_position,
    .describe = describe,
    .facts = facts,
    .list_tables = list_tables,
    .now = now,
    .retention_ms = retention_ms,
    .usual_pause_ms = usual_pause_ms,
    .longest_pause_ms = longest_pause_ms,
    .retries = retries,
    .maintain = maintain,
    .close = close_query,

    .scans = {open_reader, sl_query_read, sl_scanner_resume, sl_scanner_tick, sl_scanner_close},
};
