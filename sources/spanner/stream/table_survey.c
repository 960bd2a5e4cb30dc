#include "spanner/stream/table_survey.h"

#include "spanner/client/failure.h"
#include "spanner/client/sql_text.h"

static sl_status read_clause(sl_source *stream, sl_time time, sl_error *err) {
    sl_watch_clause_free(&stream->clause);
    stream->clause = (sl_watch_clause){0};
    return sl_catalog_watch_clause(&stream->catalog, time, &stream->clause, err);
}

static sl_status read_visible(sl_source *stream, sl_time time, sl_table_survey *survey,
                              sl_error *err) {
    sl_watched_tables watched = {0};
    sl_status status = sl_catalog_tables(&stream->catalog, time, &watched, err);
    *survey = (sl_table_survey){watched.read_time, watched.tables, .is_too_old = watched.too_old};
    return status;
}

sl_status sl_stream_survey(sl_source *stream, sl_time time, sl_table_survey *survey,
                           sl_error *err) {
    SL_TRY(read_visible(stream, time, survey, err));
    if (survey->is_too_old)
        return SL_OK;
    SL_TRY(read_clause(stream, survey->time, err));
    if (stream->config->spanner.role == NULL) {
        survey->has_every_table = stream->clause.is_for_all;
        return SL_OK;
    }
    /* A role sees the names in the stream's FOR clause, even of tables that it may not read. */
    SL_FOR_EACH (item, &stream->clause.items)
        if (sl_table_list_find(&survey->tables, item->table) == NULL)
            *SL_PUSH(&survey->tables) = (sl_table_info){.name = sl_strdup(item->table)};
    return SL_OK;
}

sl_status sl_stream_list_tables(sl_source *stream, sl_table_list *tables, sl_error *err) {
    sl_table_survey survey = {0};
    sl_status status = stream->config->spanner.role != NULL
                           ? sl_stream_survey(stream, 0, &survey, err)
                           : read_visible(stream, 0, &survey, err);
    *tables = survey.tables;
    return status;
}

/* Fails because the role cannot see the table, or the part of it that `what` names. */
static sl_status fail_hidden(const char *what, const char *table, sl_error *err) {
    return sl_fail(
        err, SL_FATAL,
        "a snapshot or backfill needs %s table %s, which the role may not read; grant SELECT on "
        "the table to the role, and USAGE ON SCHEMA if it is in a named schema, or put "
        "it in every sink's exclude_tables",
        what, table);
}

/* Whether columns that the clause does not name could be hidden: those of a table that is watched
 * whole, or a key, which is shown in full or not at all. */
static bool may_lack_columns(const sl_watch_clause *clause, const sl_table_info *table) {
    SL_FOR_EACH (item, &clause->items)
        if (!item->has_all_columns && strcmp(item->table, table->name) == 0)
            return !sl_columns_have_key(table->columns);
    return true;
}

/* No view tells of a hidden column, but Spanner refuses SELECT * to a role that lacks one. */
static sl_status check_all_columns(sl_source *stream, const char *table, sl_error *err) {
    static const sl_result_handler ignore = {sl_result_ignore_metadata, sl_result_ignore_row};
    SL_AUTO(sl_buffer_free) sl_buffer sql = {0};
    const char *joiner = "SELECT * FROM ";
    for (sl_bytes rest = sl_text(table), part; sl_bytes_split(&rest, '.', &part); joiner = ".") {
        sl_buffer_add(&sql, sl_text(joiner));
        sl_sql_add_name(&sql, part, stream->dialect == SL_DIALECT_POSTGRESQL);
    }
    sl_buffer_add(&sql, SL_LITERAL(" LIMIT 0"));

    sl_rpc_status status;
    SL_TRY(sl_spanner_run(stream->client, &(sl_statement){.sql = sl_buffer_text(&sql)}, &ignore,
                          NULL, &status, err));
    if (status.code == GRPC_STATUS_PERMISSION_DENIED)
        return fail_hidden("all the columns of", table, err);
    /* Any other lasting refusal, as of a table that has been dropped since, is no concern here. */
    if (status.code != GRPC_STATUS_OK && sl_spanner_fail(&status, err) == SL_RETRY)
        return sl_wrap(err, "try table %s", table);
    return SL_OK;
}

sl_status sl_stream_check_table(sl_source *stream, const sl_table_info *table, sl_error *err) {
    if (table->columns.count == 0)
        return fail_hidden("the watched", table->name, err);
    SL_FOR_EACH (item, &stream->clause.items) {
        if (strcmp(item->table, table->name) != 0 || *item->column == '\0' ||
            sl_columns_find(table->columns, sl_text(item->column)) != NULL)
            continue;
        SL_AUTO_FREE char *what = sl_format("column %s of", item->column);
        return fail_hidden(what, table->name, err);
    }
    bool may_lack =
        stream->config->spanner.role != NULL && may_lack_columns(&stream->clause, table);
    return may_lack ? check_all_columns(stream, table->name, err) : SL_OK;
}

sl_status sl_stream_warn_of_unseen_tables(sl_source *stream, sl_error *err) {
    SL_TRY(read_clause(stream, 0, err));
    const sl_watch_clause *clause = &stream->clause;
    const char *role = stream->config->spanner.role;
    if (!clause->is_for_all && clause->items.count == 0)
        sl_log(&stream->log, SL_LOG_WARN,
               "change stream %s watches no table, so the snapshot is empty", stream->info.name);
    if (clause->is_for_all && role != NULL)
        sl_log(&stream->log, SL_LOG_WARN,
               "change stream %s is FOR ALL, but the snapshot has only the tables that role %s may "
               "see, and cannot tell if there are others. Grant it SELECT on every table, and "
               "spanner_info_reader so that it sees them all",
               stream->info.name, role);
    return SL_OK;
}
