#include "spanner/stream/snapshot_tables.h"

#include "spanner/client/failure.h"
#include "spanner/client/sql_text.h"

static bool is_taken(const sl_source *stream, const char *table) {
    return stream->setup.takes_table(stream->setup.context, table);
}

/* Fails because the role cannot see the table, or the part of it that `what` names. */
static sl_status fail_hidden(const char *what, const char *table, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "the snapshot needs %s table %s, which the role may not read; grant SELECT on "
                   "the table to the role, and USAGE ON SCHEMA if it is in a named schema, or put "
                   "it in every sink's exclude_tables",
                   what, table);
}

static sl_status check_item(const sl_watch_item *item, const sl_table_list *visible,
                            sl_error *err) {
    SL_FOR_EACH (table, visible) {
        if (strcmp(table->name, item->table) != 0)
            continue;
        if (*item->column == '\0' || sl_columns_find(table->columns, sl_text(item->column)) != NULL)
            return SL_OK;
        SL_AUTO_FREE char *what = sl_format("column %s of", item->column);
        return fail_hidden(what, item->table, err);
    }
    return fail_hidden("the watched", item->table, err);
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

static void warn_of_clause(const sl_source *stream, const sl_watch_clause *clause) {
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
}

/* The rows that have their default already would never get it from the stream. */
static sl_status wait_for_column(const sl_table_info *table, sl_error *err) {
    const sl_column *column = table->columns.items;
    while (!column->is_write_only)
        column++;
    return sl_fail(err, SL_RETRY,
                   "the snapshot waits until Spanner has filled in the new column %s.%s",
                   table->name, column->name.data);
}

static void free_watched(sl_watched_tables *watched) {
    sl_table_list_free(&watched->tables);
}

static sl_status survey(sl_source *stream, sl_time time, sl_watch_clause *clause,
                        sl_string_list *names, sl_error *err) {
    /* Read the clause first, since only the read of the tables reports a time that is too old. */
    SL_TRY(sl_catalog_watch_clause(&stream->catalog, time, clause, err));
    SL_AUTO(free_watched) sl_watched_tables visible = {0};
    SL_TRY(sl_catalog_tables(&stream->catalog, time, &visible, err));
    if (visible.too_old)
        return sl_snapshot_fail_too_old(time, err);

    SL_FOR_EACH (item, &clause->items)
        if (is_taken(stream, item->table))
            SL_TRY(check_item(item, &visible.tables, err));
    SL_FOR_EACH (table, &visible.tables) {
        if (!is_taken(stream, table->name))
            continue;
        if (stream->config->spanner.role != NULL && may_lack_columns(clause, table))
            SL_TRY(check_all_columns(stream, table->name, err));
        if (table->columns.has_write_only)
            return wait_for_column(table, err);
        sl_string_list_add(names, sl_text(table->name));
    }
    return SL_OK;
}

sl_status sl_snapshot_choose_tables(sl_source *stream, sl_time time, sl_string_list *names,
                                    sl_error *err) {
    SL_AUTO(sl_watch_clause_free) sl_watch_clause clause = {0};
    SL_TRY(survey(stream, time, &clause, names, err));
    warn_of_clause(stream, &clause);
    return SL_OK;
}

sl_status sl_snapshot_check_tables(sl_source *stream, sl_time time, sl_error *err) {
    SL_AUTO(sl_watch_clause_free) sl_watch_clause clause = {0};
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    return survey(stream, time, &clause, &names, err);
}
