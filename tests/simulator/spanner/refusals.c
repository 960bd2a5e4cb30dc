#include "spanner/refusals.h"

#include "spanner/lexer.h"

enum { MAX_CAST_DIGITS = 6 };

/* A token, and the few before it, nearest first. */
typedef struct window {
    sim_lexer lexer;
    sim_lexer before[3];
} window;

static bool is(const sim_lexer *token, const char *text) {
    return slice_equals_folded(token->source, text);
}

/* The lexer passes over hints as it does over comments. */
static bool follows_hint(const window *at) {
    const char *end = at->lexer.source.data;
    for (const char *gap = at->before[0].rest.data; gap < end; gap++) {
        if (slice_skip_folded(&(sim_slice){gap, (size_t)(end - gap)},
                              at->lexer.postgresql ? "/*@" : "@{"))
            return true;
    }
    return false;
}

static bool check_subquery(const window *at, sim_status *status) {
    if (is(&at->lexer, "with"))
        return status_fail(status, CODE_INVALID_ARGUMENT, "WITH is not supported on subqueries.");
    if (is(&at->lexer, "select") && follows_hint(at))
        return status_fail(status, CODE_INVALID_ARGUMENT,
                           "Syntax error: A statement hint must start the statement.");
    return true;
}

/* Of the column in `column >= parameter` and the like, going by its name alone. 0 for none. */
static sim_type compared_type(const sim_schema *schema, const window *at) {
    const sim_lexer *name = at->before;
    while (name < at->before + 2 &&
           (is(name, "<") || is(name, ">") || is(name, "=") || is(name, "!")))
        name++;
    if (name == at->before || (name->kind != TOKEN_WORD && name->kind != TOKEN_QUOTED_NAME))
        return 0;
    for (const sim_table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        int position = table_find_column(table, name->text);
        if (position >= 0)
            return table->columns[position].type.code;
    }
    return 0;
}

/* Whether the parameter is the operand of a conversion to TIMESTAMP. */
static bool is_made_timestamp(const window *at) {
    sim_lexer ahead = at->lexer;
    lexer_advance(&ahead);
    if (lexer_accept(&ahead, "as") || lexer_accept(&ahead, "::"))
        return is(&ahead, "timestamp") || is(&ahead, "timestamptz");
    return is(&at->before[0], "(") && is(&at->before[1], "timestamp");
}

static bool has_nanoseconds(sim_slice text) {
    const char *point = text.size > 0 ? memchr(text.data, '.', text.size) : NULL;
    if (point == NULL)
        return false;
    size_t digits = 0;
    for (const char *at = point + 1; at < text.data + text.size && *at >= '0' && *at <= '9'; at++)
        digits++;
    return digits > MAX_CAST_DIGITS;
}

static bool is_number(sim_type type) {
    return type == TYPE_INT64 || type == TYPE_FLOAT32 || type == TYPE_FLOAT64 ||
           type == TYPE_NUMERIC;
}

static bool check_parameter(const sim_schema *schema, const sim_request *request, const window *at,
                            sim_status *status) {
    sim_field value;
    uint64_t declared = 0;
    if (!request_parameter(request, at->lexer.source, &value, &declared, status))
        return false;
    sim_lexer next = at->lexer;
    lexer_advance(&next);
    /* Spanner infers a type that was not declared. */
    sim_type type = (sim_type)declared, column = is(&next, "::") ? 0 : compared_type(schema, at);
    if ((type == TYPE_STRING && is_number(column)) || (is_number(type) && column == TYPE_STRING))
        return status_fail(status, CODE_INVALID_ARGUMENT,
                           "No matching signature for operator for argument types: %s, %s.",
                           schema_type_name(column), schema_type_name(type));
    if (type == TYPE_STRING && (column == TYPE_TIMESTAMP || is_made_timestamp(at)) &&
        has_nanoseconds(value.bytes))
        return status_fail(status, CODE_OUT_OF_RANGE, "Invalid timestamp: '%.*s'",
                           SLICE_ARGS(value.bytes));
    return true;
}

bool refusals_check(const sim_schema *schema, const sim_request *request, sim_status *status) {
    window at = {.lexer = lexer_start(request->sql, is_postgresql(schema->options))};
    for (; at.lexer.kind != TOKEN_END; lexer_advance(&at.lexer)) {
        if (is(&at.before[0], "(") && !check_subquery(&at, status))
            return false;
        if (at.lexer.kind == TOKEN_PARAMETER && !check_parameter(schema, request, &at, status))
            return false;
        memmove(&at.before[1], &at.before[0], sizeof at.before - sizeof at.before[0]);
        at.before[0] = at.lexer;
    }
    return true;
}
