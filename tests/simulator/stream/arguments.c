#include "stream/arguments.h"

#include "spanner/lexer.h"

#include <inttypes.h>

enum { START, END, TOKEN, HEARTBEAT, READ_OPTIONS, ARGUMENT_COUNT };
enum { MIN_HEARTBEAT_MS = 100, MAX_HEARTBEAT_MS = 300000 };

static const struct {
    const char *name;
    sim_type type;
} signature[ARGUMENT_COUNT] = {
    [START] = {"start_timestamp", TYPE_TIMESTAMP},
    [END] = {"end_timestamp", TYPE_TIMESTAMP},
    [TOKEN] = {"partition_token", TYPE_STRING},
    [HEARTBEAT] = {"heartbeat_milliseconds", TYPE_INT64},
    [READ_OPTIONS] = {"read_options", TYPE_ARRAY},
};

typedef struct parser {
    sim_lexer lexer;
    const sim_request *request;
    sim_status *status;
    int placement;
    bool given[ARGUMENT_COUNT];
    sim_slice values[ARGUMENT_COUNT]; /* Absent for NULL. */
} parser;

static bool at_stream_function(const sim_lexer *lexer) {
    sim_slice name = lexer->text;
    sim_lexer ahead = *lexer;
    lexer_advance(&ahead);
    return (lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_QUOTED_NAME) &&
           slice_skip_folded(&name, "read_") && lexer_accept(&ahead, "(");
}

bool arguments_mention_stream(sim_slice sql, bool postgresql) {
    sim_lexer lexer = lexer_start(sql, postgresql);
    while (lexer.kind != TOKEN_END && !at_stream_function(&lexer))
        lexer_advance(&lexer);
    return lexer.kind != TOKEN_END;
}

static bool reject_extra_sql(parser *parse) {
    return status_fail(parse->status, CODE_UNIMPLEMENTED,
                       "Change stream TVF must not be combined with any other SQL statements. Its "
                       "arguments must be literals or parameters.");
}

static bool reject_signature(parser *parse, const char *problem, const char *argument) {
    return status_fail(parse->status, CODE_INVALID_ARGUMENT,
                       "No matching signature for the change stream function: %s %s.", argument,
                       problem);
}

/* Only a quoted PostgreSQL name is sensitive to letter case. */
static bool accept_name(sim_lexer *lexer, const char *prefix, const char *name) {
    sim_slice rest = lexer->text;
    bool is_exact = lexer->postgresql && lexer->kind == TOKEN_QUOTED_NAME;
    if (lexer->kind == TOKEN_STRING || !slice_skip_folded(&rest, prefix) ||
        !slice_equals_folded(rest, name))
        return false;
    if (is_exact &&
        (!slice_equals(rest, name) || memcmp(lexer->text.data, prefix, strlen(prefix)) != 0))
        return false;
    lexer_advance(lexer);
    return true;
}

static bool accept_function(parser *parse, const sim_schema *schema) {
    const char *prefix = function_prefix(schema->options);
    if (schema->options->placements == 0)
        return accept_name(&parse->lexer, prefix, schema->stream_name);
    for (; parse->placement < schema->options->placements; parse->placement++) {
        sim_buffer name = {0};
        buffer_printf(&name, "%s%s%c", schema->stream_name, placement_suffix(parse->placement).text,
                      '\0');
        bool is_called = accept_name(&parse->lexer, prefix, name.data);
        buffer_free(&name);
        if (is_called)
            return true;
    }
    return false;
}

static bool parse_up_to_arguments(parser *parse, const sim_schema *schema) {
    sim_lexer *lexer = &parse->lexer;
    if (!lexer_accept(lexer, "select") ||
        !(lexer_accept(lexer, "*") || accept_name(lexer, "", "changerecord")) ||
        !lexer_accept(lexer, "from"))
        return reject_extra_sql(parse);
    bool is_qualified = accept_name(lexer, "", "spanner") && lexer_accept(lexer, ".");
    if (!at_stream_function(lexer))
        return reject_extra_sql(parse);
    sim_slice function = lexer->text;
    if (is_qualified == lexer->postgresql && accept_function(parse, schema))
        return lexer_accept(lexer, "(");
    if (lexer->postgresql)
        return status_fail(parse->status, CODE_NOT_FOUND,
                           "function %s%.*s does not exist. No function matches the given name and "
                           "argument types. You might need to add explicit type casts.",
                           is_qualified ? "spanner." : "", SLICE_ARGS(function));
    return status_fail(parse->status, CODE_INVALID_ARGUMENT,
                       "Table-valued function not found: %.*s", SLICE_ARGS(function));
}

static bool bind_parameter(parser *parse, size_t position) {
    sim_field value;
    uint64_t type = 0;
    if (!request_parameter(parse->request, parse->lexer.text, &value, &type, parse->status))
        return false;
    if (type != 0 && type != signature[position].type)
        return reject_signature(parse, "has the wrong type", signature[position].name);
    if (value.number == VALUE_NULL)
        return true;
    /* A literal may have an offset, but a timestamp on the wire is always in UTC. */
    bool is_utc = value.bytes.size > 0 && value.bytes.data[value.bytes.size - 1] == 'Z';
    if (position != READ_OPTIONS &&
        (value.number != VALUE_STRING || (signature[position].type == TYPE_TIMESTAMP && !is_utc)))
        return status_fail(parse->status, CODE_INVALID_ARGUMENT,
                           "Invalid value for bind parameter %.*s.", SLICE_ARGS(parse->lexer.text));
    parse->values[position] = value.bytes.data ? value.bytes : slice_of("");
    return true;
}

static bool parse_value(parser *parse, size_t position) {
    sim_lexer *lexer = &parse->lexer;
    if (!lexer_accept(lexer, "null")) {
        int64_t number = 0;
        if (!lexer_accept(lexer, "timestamp"))
            lexer_accept(lexer, "timestamptz");
        if (lexer->kind == TOKEN_STRING || slice_to_integer(lexer->source, &number))
            parse->values[position] = lexer->text;
        else if (lexer->kind != TOKEN_PARAMETER)
            return reject_extra_sql(parse);
        else if (!bind_parameter(parse, position))
            return false;
        lexer_advance(lexer);
    }
    if (lexer->postgresql && lexer_accept(lexer, "::")) {
        while (lexer->kind == TOKEN_WORD)
            lexer_advance(lexer);
        if (lexer_accept(lexer, "[") && !lexer_accept(lexer, "]"))
            return reject_extra_sql(parse);
    }
    return true;
}

static bool parse_argument(parser *parse, size_t position) {
    sim_lexer ahead = parse->lexer;
    lexer_advance(&ahead);
    if (lexer_accept(&ahead, "=>")) {
        position = 0;
        while (position < ARGUMENT_COUNT &&
               !slice_equals_folded(parse->lexer.text, signature[position].name))
            position++;
        parse->lexer = ahead;
    }
    if (position >= ARGUMENT_COUNT)
        return reject_signature(parse, "is unknown", "an argument");
    if (parse->given[position])
        return reject_signature(parse, "is given twice", signature[position].name);
    parse->given[position] = true;
    return parse_value(parse, position);
}

static bool parse_arguments(parser *parse) {
    sim_lexer *lexer = &parse->lexer;
    size_t position = 0;
    do {
        if (!parse_argument(parse, position++))
            return false;
    } while (lexer_accept(lexer, ","));
    if (!lexer_accept(lexer, ")"))
        return reject_extra_sql(parse);
    lexer_accept(lexer, ";");
    if (lexer->kind != TOKEN_END)
        return reject_extra_sql(parse);
    for (size_t i = 0; i < (lexer->postgresql ? ARGUMENT_COUNT : READ_OPTIONS); i++) {
        if (!parse->given[i])
            return reject_signature(parse, "is missing", signature[i].name);
    }
    return true;
}

static bool convert(parser *parse, sim_arguments *out) {
    const sim_slice *values = parse->values;
    sim_status *status = parse->status;
    *out = (sim_arguments){
        .end = timestamp_at(NEVER), .token = values[TOKEN], .placement = parse->placement};
    if (values[START].data == NULL || values[HEARTBEAT].data == NULL)
        return status_fail(status, CODE_INVALID_ARGUMENT, "%s must not be null.",
                           signature[values[START].data ? HEARTBEAT : START].name);
    if (values[READ_OPTIONS].data != NULL)
        return status_fail(status, CODE_INVALID_ARGUMENT, "read_options must be null.");
    if (!timestamp_parse(values[START], &out->start))
        return reject_signature(parse, "is not a TIMESTAMP", signature[START].name);
    if (values[END].data != NULL && !timestamp_parse(values[END], &out->end))
        return reject_signature(parse, "is not a TIMESTAMP", signature[END].name);
    if (!slice_to_integer(values[HEARTBEAT], &out->heartbeat_ms))
        return reject_signature(parse, "is not an INT64", signature[HEARTBEAT].name);
    return true;
}

static void note_arguments(sim_call *call, const sim_arguments *arguments) {
    sim_slice token = arguments->token;
    sim_time_text end = {0};
    if (arguments->end.us != NEVER)
        end = timestamp_text(arguments->end);
    json_object_update_new(
        call_notes(call),
        json_pack("{s:o?, s:s, s:s?, s:I}", "token", json_stringn(token.data, token.size), "start",
                  timestamp_text(arguments->start).text, "end", end.text[0] ? end.text : NULL,
                  "heartbeat_ms", (json_int_t)arguments->heartbeat_ms));
}

static bool check(const sim_arguments *arguments, const sim_request *request, sim_status *status) {
    const sim_timestamp start = arguments->start;
    const sim_timestamp end = arguments->end;
    if (request->transaction.is_multi_use || !request->transaction.is_strong ||
        !request->is_streaming)
        return status_fail(status, CODE_INVALID_ARGUMENT,
                           "%sChange stream queries must be strong reads executed via single use "
                           "transactions using the ExecuteStreamingSql API.",
                           request->transaction.is_multi_use
                               ? "Change stream queries are not supported for multi use "
                                 "transactions. "
                               : "");
    if (arguments->heartbeat_ms < MIN_HEARTBEAT_MS || arguments->heartbeat_ms > MAX_HEARTBEAT_MS)
        return status_fail(status, CODE_OUT_OF_RANGE,
                           "heartbeat_milliseconds must be within min %d and max %d. Received "
                           "heartbeat_milliseconds: %" PRId64 ".",
                           MIN_HEARTBEAT_MS, MAX_HEARTBEAT_MS, arguments->heartbeat_ms);
    if (start.us > end.us || (start.us == end.us && start.extra_ns > end.extra_ns))
        return status_fail(status, CODE_INVALID_ARGUMENT,
                           "If end_timestamp is specified, start_timestamp must be <= "
                           "end_timestamp. Received start_timestamp: %s, end_timestamp: %s.",
                           timestamp_text(start).text, timestamp_text(end).text);
    return true;
}

bool arguments_read(sim_arguments *out, const sim_schema *schema, const sim_request *request,
                    sim_call *call, sim_status *status) {
    parser parse = {.lexer = lexer_start(request->sql, is_postgresql(schema->options)),
                    .request = request,
                    .status = status};
    if (!parse_up_to_arguments(&parse, schema) || !parse_arguments(&parse) || !convert(&parse, out))
        return false;
    note_arguments(call, out);
    return check(out, request, status);
}
