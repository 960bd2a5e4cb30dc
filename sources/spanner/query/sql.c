#include "spanner/query/sql.h"

#include "base/json/scanner.h"
#include "spanner/client/sql_text.h"

void sl_sql_free(sl_sql *sql) {
    sl_buffer_free(&sql->text);
    sl_string_list_free(&sql->names);
    sl_string_list_free(&sql->texts);
}

/* Types ----------------------------------------------------------------------------------------*/

sl_parameter sl_parameter_guess(const char *text) {
    sl_json json = sl_json_scan(sl_text(text));
    sl_json_value value;
    int64_t integer;
    sl_parameter parameter = {.type = SL_PARAMETER_STRING, .text = text};
    if (!sl_json_next(&json, &value) || value.text.size != strlen(text))
        return parameter;
    if (value.kind == SL_JSON_TRUE || value.kind == SL_JSON_FALSE)
        parameter.type = SL_PARAMETER_BOOL;
    else if (value.kind == SL_JSON_NUMBER && sl_bytes_to_int64(value.text, &integer))
        parameter.type = SL_PARAMETER_INT64;
    else if (value.kind == SL_JSON_NUMBER && strpbrk(text, ".eE") != NULL)
        parameter.type = SL_PARAMETER_FLOAT64;
    return parameter;
}

static const char *cast_name(const sl_column_type *type, sl_dialect dialect) {
    static const char *const names[][2] = {
        [SL_TYPE_INT64] = {"INT64", "bigint"},
        [SL_TYPE_FLOAT32] = {"FLOAT32", "float4"},
        [SL_TYPE_FLOAT64] = {"FLOAT64", "float8"},
        [SL_TYPE_NUMERIC] = {"NUMERIC", "numeric"},
        [SL_TYPE_PG_NUMERIC] = {"NUMERIC", "numeric"},
        [SL_TYPE_STRING] = {"STRING", "varchar"},
        [SL_TYPE_DATE] = {"DATE", "date"},
        [SL_TYPE_TIMESTAMP] = {"TIMESTAMP", "timestamptz"},
        [SL_TYPE_UUID] = {"UUID", "uuid"},
    };
    return !type->is_array && type->code < (sl_type_code)SL_COUNT(names)
               ? names[type->code][dialect == SL_DIALECT_POSTGRESQL]
               : NULL;
}

bool sl_type_takes_bookmark(const sl_column_type *type) {
    return cast_name(type, SL_DIALECT_GOOGLESQL) != NULL;
}

sl_parameter sl_bookmark_for(const sl_column_type *type, const char *text) {
    static const sl_parameter_type types[] = {
        [SL_TYPE_INT64] = SL_PARAMETER_INT64,
        [SL_TYPE_FLOAT32] = SL_PARAMETER_FLOAT64,
        [SL_TYPE_FLOAT64] = SL_PARAMETER_FLOAT64,
        [SL_TYPE_NUMERIC] = SL_PARAMETER_NUMERIC,
        [SL_TYPE_PG_NUMERIC] = SL_PARAMETER_PG_NUMERIC,
        [SL_TYPE_TIMESTAMP] = SL_PARAMETER_TIMESTAMP,
    };
    return (sl_parameter){.type = type->code < (sl_type_code)SL_COUNT(types) ? types[type->code]
                                                                             : SL_PARAMETER_STRING,
                          .text = text};
}

/* A TIMESTAMP bookmark in UTC, with its fraction cut to this many digits. */
static const char *spell_bookmark(sl_sql *sql, int digits) {
    sl_timestamp timestamp;
    if (!sl_timestamp_parse(sl_text(sql->bookmark.text), &timestamp))
        return sql->bookmark.text;
    sl_string_list_add(&sql->texts, sl_text(sl_timestamp_format(timestamp, digits).text));
    return sql->texts.items[sql->texts.count - 1];
}

/* The bookmark as the user's query gets it. A time is a STRING there, which Spanner converts only
 * if it has no nanoseconds. Without them it lets a few more rows through to the outer condition. */
static sl_parameter inner_bookmark(sl_sql *sql) {
    if (sql->bookmark.type != SL_PARAMETER_TIMESTAMP)
        return sql->bookmark;
    return (sl_parameter){.type = SL_PARAMETER_STRING, .text = spell_bookmark(sql, 6)};
}

/* Text -----------------------------------------------------------------------------------------*/

static bool is_postgresql(const sl_sql *sql) {
    return sql->dialect == SL_DIALECT_POSTGRESQL;
}

static void add(sl_sql *sql, const char *text) {
    sl_buffer_add(&sql->text, sl_text(text));
}

static void add_column(sl_sql *sql, const sl_column *column) {
    add(sql, "q.");
    sl_sql_add_name(&sql->text, column->name, is_postgresql(sql));
}

/* As a text of its own. */
static const char *last_character(sl_sql *sql) {
    return sql->text.size > 0 ? sl_buffer_text(&sql->text) + sql->text.size - 1 : "";
}

/* Whether an @ here ends one of PostgreSQL's operators <@ and ^@, as it does in x<@j. */
static bool is_within_operator(sl_sql *sql, sl_bytes written) {
    return is_postgresql(sql) && written.data[0] == '@' &&
           strpbrk(last_character(sql), "<^") != NULL;
}

static bool is_bound(const sl_sql *sql, sl_bytes name) {
    SL_FOR_EACH (bound, &sql->names)
        if (sl_sql_same_name(sl_text(*bound), name))
            return true;
    return false;
}

static void add_parameter(sl_sql *sql, sl_bytes name, sl_parameter value) {
    size_t place = 0;
    while (place < sql->names.count && !sl_sql_same_name(sl_text(sql->names.items[place]), name))
        place++;
    if (place == sql->names.count) {
        SL_ASSERT(place < SL_STATEMENT_MAX_PARAMETERS);
        sl_string_list_add(&sql->names, name);
        value.name = is_postgresql(sql) ? NULL : sql->names.items[place];
        sql->statement.parameters[sql->statement.parameter_count++] = value;
    }
    /* Right after a word, as in LIMIT@n, a dollar sign would be a part of that word. */
    if (is_postgresql(sql))
        sl_buffer_printf(&sql->text, "%s$%zu", sl_sql_is_word(last_character(sql)) ? " " : "",
                         place + 1);
    else
        sl_buffer_printf(&sql->text, "@%s", sql->names.items[place]);
}

/* A value in double quotes is the JSON string that they hold. */
static sl_parameter read_param(sl_sql *sql, const char *text) {
    sl_json json = sl_json_scan(sl_text(text));
    sl_json_value value;
    sl_buffer content = {0};
    if (!sl_json_next(&json, &value) || value.kind != SL_JSON_STRING || !sl_json_finish(&json) ||
        !sl_json_unescape(value.text, &content)) {
        sl_buffer_free(&content);
        return sl_parameter_guess(text);
    }
    *SL_PUSH(&sql->texts) = sl_buffer_text(&content);
    return (sl_parameter){.type = SL_PARAMETER_STRING, .text = content.data};
}

static sl_status add_users_parameter(sl_sql *sql, sl_bytes written, sl_error *err) {
    SL_AUTO_FREE char *name = sl_format("%s%.*s", written.data[0] == '$' ? "p" : "",
                                        (int)written.size - 1, written.data + 1);
    const char *text = sl_query_config_param(sql->config, sl_text(name));
    if (sl_sql_same_name(sl_text(name), SL_BOOKMARK) && sql->bookmark.text != NULL &&
        sql->config->initial_value != NULL)
        add_parameter(sql, SL_BOOKMARK, inner_bookmark(sql));
    else if (text != NULL)
        add_parameter(sql, sl_text(name), read_param(sql, text));
    else if (is_within_operator(sql, written))
        sl_buffer_add(&sql->text, written);
    else
        return sl_fail(err, SL_FATAL, "query: %.*s has no value; add \"%s=...\" to params%s",
                       SL_SPAN(written), name,
                       is_postgresql(sql) && written.data[0] == '@'
                           ? ", or if the @ is an operator, put a space after it"
                           : "");
    return SL_OK;
}

/* A part of the user's text, with its parameters bound. */
static sl_status add_users_text(sl_sql *sql, const char *start, const char *end, sl_error *err) {
    for (sl_sql_token token; start < end && sl_sql_next(&start, is_postgresql(sql), &token);) {
        if (token.kind == SL_SQL_PARAMETER)
            SL_TRY(add_users_parameter(sql, token.text, err));
        else
            sl_buffer_add(&sql->text, token.text);
    }
    return SL_OK;
}

static sl_status add_select(sl_sql *sql, sl_error *err) {
    const char *query = sql->config->query;
    SL_TRY(add_users_text(sql, query, sl_sql_body(query, is_postgresql(sql)), err));
    add(sql, "SELECT ");
    return SL_OK;
}

/* Adds the user's query as a subquery, without the semicolon and comments at its end, which could
 * not stand before a bracket. */
static sl_status add_from(sl_sql *sql, sl_error *err) {
    const char *body = sl_sql_body(sql->config->query, is_postgresql(sql)), *end = body;
    sl_sql_token token;
    for (const char *rest = body; sl_sql_next(&rest, is_postgresql(sql), &token);)
        if (token.kind != SL_SQL_BLANK && !sl_bytes_equal(token.text, SL_LITERAL(";")))
            end = rest;
    add(sql, " FROM (");
    SL_TRY(add_users_text(sql, body, end, err));
    add(sql, ") AS q");
    return SL_OK;
}

/* Statements -----------------------------------------------------------------------------------*/

static sl_status finish(sl_sql *sql) {
    if (sql->is_trial)
        add(sql, " LIMIT 0");
    sql->statement.sql = sl_buffer_text(&sql->text);
    return SL_OK;
}

sl_status sl_sql_unordered(sl_sql *sql, sl_error *err) {
    SL_TRY(add_select(sql, err));
    add(sql, "*");
    SL_TRY(add_from(sql, err));
    return finish(sql);
}

sl_status sl_sql_bounds(sl_sql *sql, const sl_column *column, sl_error *err) {
    SL_TRY(add_select(sql, err));
    add(sql, "MIN(");
    add_column(sql, column);
    add(sql, "), MAX(");
    add_column(sql, column);
    add(sql, ")");
    SL_TRY(add_from(sql, err));
    return finish(sql);
}

static void add_condition(sl_sql *sql, const char **joiner, const char *opener,
                          const sl_column *column, const char *test) {
    add(sql, *joiner);
    add(sql, opener);
    add_column(sql, column);
    add(sql, test);
    *joiner = " AND ";
}

static void add_outer_bookmark(sl_sql *sql) {
    sl_parameter bookmark = sql->bookmark;
    bool is_time = bookmark.type == SL_PARAMETER_TIMESTAMP;
    if (is_time)
        bookmark.text = spell_bookmark(sql, SL_TRIMMED);
    add_parameter(
        sql, is_time && is_bound(sql, SL_BOOKMARK) ? SL_LITERAL("spanline_bookmark") : SL_BOOKMARK,
        bookmark);
}

static void add_where(sl_sql *sql, const sl_column *column, sl_shard shard) {
    const char *joiner = " WHERE ";
    if (shard.low != NULL) {
        add_condition(sql, &joiner, "", column, " >= ");
        add_parameter(sql, SL_LITERAL("spanline_low"), sl_bookmark_for(&column->type, shard.low));
    }
    if (shard.high != NULL) {
        add_condition(sql, &joiner, "(", column, " < ");
        add_parameter(sql, SL_LITERAL("spanline_high"), sl_bookmark_for(&column->type, shard.high));
        if (shard.low == NULL)
            add_condition(sql, &(const char *){" OR "}, "", column, " IS NULL");
        add(sql, ")");
    }
    /* NaN is not >= itself in GoogleSQL, and there it comes first. */
    bool is_nan = sql->bookmark.type == SL_PARAMETER_FLOAT64 && sql->bookmark.text != NULL &&
                  strcmp(sql->bookmark.text, "NaN") == 0;
    if (sql->bookmark.text != NULL && !is_nan && sl_type_takes_bookmark(&column->type)) {
        add_condition(sql, &joiner, "", column, " >= CAST(");
        add_outer_bookmark(sql);
        sl_buffer_printf(&sql->text, " AS %s)", cast_name(&column->type, sql->dialect));
    } else if (sql->config->replication == SL_REPLICATION_INCREMENTAL) {
        add_condition(sql, &joiner, "", column, " IS NOT NULL");
    }
}

sl_status sl_sql_rows(sl_sql *sql, const sl_column *const *order, size_t count, sl_shard shard,
                      sl_error *err) {
    SL_TRY(add_select(sql, err));
    add(sql, "*");
    SL_TRY(add_from(sql, err));
    add_where(sql, order[0], shard);
    for (size_t i = 0; i < count; i++) {
        add(sql, i == 0 ? " ORDER BY " : ", ");
        add_column(sql, order[i]);
        if (is_postgresql(sql) && sql->config->replication == SL_REPLICATION_FULL)
            add(sql, " NULLS FIRST");
    }
    return finish(sql);
}

sl_status sl_sql_count(sl_sql *sql, const sl_column *column, sl_shard shard, sl_error *err) {
    SL_TRY(add_select(sql, err));
    add(sql, "COUNT(*)");
    SL_TRY(add_from(sql, err));
    add_where(sql, column, shard);
    return finish(sql);
}
