#include "spanner/client/sql_text.h"

#include <ctype.h>
#include <strings.h>

bool sl_sql_same_name(sl_bytes a, sl_bytes b) {
    return a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

static const char *skip_word(const char *at) {
    while (isalnum((unsigned char)*at) || *at == '_' || (unsigned char)*at >= 0x80)
        at++;
    return at;
}

bool sl_sql_is_word(const char *text) {
    return *text != '\0' && *skip_word(text) == '\0';
}

static bool starts(const char *at, const char *prefix) {
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

/* `at` is after the opener. A doubled quote reads as two strings, which is as good here. */
static const char *skip_past(const char *at, sl_bytes closer, bool has_escapes) {
    while (*at != '\0' && strncmp(at, closer.data, closer.size) != 0)
        at += has_escapes && at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    return *at != '\0' ? at + closer.size : at;
}

/* PostgreSQL's E'...' keeps its escapes after a doubled quote. `at` is at its first quote. */
static const char *skip_escaped_string(const char *at) {
    while (*at == '\'')
        at = skip_past(at + 1, SL_LITERAL("'"), true);
    return at;
}

/* `at` is after the opener. PostgreSQL's comments nest. */
static const char *skip_comment(const char *at, bool nests) {
    for (int depth = 1; depth > 0 && *at != '\0';) {
        int step = (nests && starts(at, "/*")) - starts(at, "*/");
        depth += step;
        at += step != 0 ? 2 : 1;
    }
    return at;
}

/* NULL if no quote opens here. */
static const char *skip_quoted(const char *at, bool is_postgresql) {
    if (!is_postgresql && (starts(at, "'''") || starts(at, "\"\"\"")))
        return skip_past(at + 3, (sl_bytes){at, 3}, true);
    if (*at == '\'' || *at == '"' || (*at == '`' && !is_postgresql))
        return skip_past(at + 1, (sl_bytes){at, 1}, !is_postgresql);
    if (is_postgresql && (starts(at, "E'") || starts(at, "e'")))
        return skip_escaped_string(at + 1);
    const char *tag_end =
        is_postgresql && *at == '$' && !sl_is_digit(at[1]) ? skip_word(at + 1) : NULL;
    if (tag_end != NULL && *tag_end == '$')
        return skip_past(tag_end + 1, (sl_bytes){at, (size_t)(tag_end + 1 - at)}, false);
    return NULL;
}

static const char *skip_token(const char *at, bool is_postgresql, sl_sql_kind *kind) {
    *kind = SL_SQL_BLANK;
    if (isspace((unsigned char)*at))
        return at + 1;
    if (starts(at, "--") || (*at == '#' && !is_postgresql))
        return at + strcspn(at, "\r\n");
    if (starts(at, "/*"))
        return skip_comment(at + 2, is_postgresql);
    *kind = SL_SQL_QUOTED;
    const char *end = skip_quoted(at, is_postgresql);
    if (end != NULL)
        return end;
    *kind = SL_SQL_PARAMETER;
    if ((*at == '@' || (*at == '$' && is_postgresql)) && (end = skip_word(at + 1)) > at + 1)
        return end;
    *kind = SL_SQL_WORD;
    if ((end = skip_word(at)) > at) {
        while (is_postgresql && *end == '$')
            end = skip_word(end + 1);
        return end;
    }
    *kind = SL_SQL_SYMBOL;
    return at + SL_MAX(*at == '@' ? strspn(at, "@") : strspn(at, "<>=!"), 1);
}

bool sl_sql_next(const char **rest, bool is_postgresql, sl_sql_token *token) {
    const char *start = *rest;
    if (*start == '\0')
        return false;
    *rest = skip_token(start, is_postgresql, &token->kind);
    token->text = (sl_bytes){start, (size_t)(*rest - start)};
    return true;
}

static bool is(sl_sql_token token, const char *text) {
    return token.kind != SL_SQL_QUOTED && sl_sql_same_name(token.text, sl_text(text));
}

/* Takes the next token that is not blank. At the end, that is an empty one. */
static sl_sql_token take(const char **rest, bool is_postgresql) {
    for (sl_sql_token token; sl_sql_next(rest, is_postgresql, &token);)
        if (token.kind != SL_SQL_BLANK)
            return token;
    return (sl_sql_token){SL_SQL_BLANK, {*rest, 0}};
}

/* GoogleSQL's hints are in braces after an @, and PostgreSQL's in comments that start with one. */
static const char *skip_hints(const char *query, bool is_postgresql) {
    const char *rest = query;
    bool in_braces = false;
    for (sl_sql_token token; sl_sql_next(&rest, is_postgresql, &token);) {
        if (in_braces ? is(token, "}") : is_postgresql && starts(token.text.data, "/*@")) {
            in_braces = false;
            query = rest;
        } else if (!is_postgresql && is(token, "@")) {
            in_braces = true;
        } else if (!in_braces && token.kind != SL_SQL_BLANK) {
            break;
        }
    }
    return query;
}

const char *sl_sql_body(const char *query, bool is_postgresql) {
    const char *rest = skip_hints(query, is_postgresql);
    bool has_hints = rest != query;
    sl_sql_token token = take(&rest, is_postgresql);
    if (!is(token, "WITH"))
        return has_hints ? token.text.data : query;
    /* Within the list, a comma follows each query's bracket, and AS that of its column names. */
    for (int depth = 0; token.text.size > 0;) {
        depth += is(token, "(") - is(token, ")");
        bool has_closed = depth == 0 && is(token, ")");
        token = take(&rest, is_postgresql);
        if (has_closed && !is(token, ",") && !is(token, "AS"))
            return token.text.data;
    }
    return query;
}

void sl_sql_add_name(sl_buffer *out, sl_bytes name, bool is_postgresql) {
    char quote = is_postgresql ? '"' : '`';
    sl_buffer_add_char(out, quote);
    for (const char *at = name.data; at < name.data + name.size; at++) {
        if (*at == quote || (*at == '\\' && !is_postgresql))
            sl_buffer_add_char(out, is_postgresql ? '"' : '\\');
        sl_buffer_add_char(out, *at);
    }
    sl_buffer_add_char(out, quote);
}

/* Goes outwards from a parameter, past the casts and calls around it, to the nearest operator. */
static bool meets(const sl_sql_token *tokens, size_t count, size_t place, bool leftwards,
                  const char *operator) {
    for (place += leftwards ? SIZE_MAX : 1; place < count; place += leftwards ? SIZE_MAX : 1) {
        sl_sql_token token = tokens[place];
        bool wraps = token.kind == SL_SQL_QUOTED || is(token, leftwards ? "(" : ")") ||
                     is(token, ":") || is(token, ",") ||
                     (token.kind == SL_SQL_WORD && !is(token, "AND") && !is(token, "OR") &&
                      !is(token, "WHERE") && !is(token, "THEN") && !is(token, "WHEN") &&
                      !is(token, "ON") && !is(token, "FROM"));
        if (!wraps)
            return is(token, operator);
    }
    return false;
}

sl_bookmark_use sl_sql_bookmark_use(const char *query, bool is_postgresql) {
    SL_VECTOR(sl_sql_token) tokens = {0};
    for (sl_sql_token token; sl_sql_next(&query, is_postgresql, &token);)
        if (token.kind != SL_SQL_BLANK)
            *SL_PUSH(&tokens) = token;
    sl_bookmark_use use = SL_BOOKMARK_UNUSED;
    for (size_t i = 0; i < tokens.count && use != SL_BOOKMARK_STRICT; i++)
        if (is(tokens.items[i], "@bookmark"))
            use = meets(tokens.items, tokens.count, i, true, ">") ||
                          meets(tokens.items, tokens.count, i, false, "<")
                      ? SL_BOOKMARK_STRICT
                      : SL_BOOKMARK_USED;
    free(tokens.items);
    return use;
}

/* `*rest` is after the opening bracket. */
static void skip_bracket(const char **rest, bool is_postgresql) {
    sl_sql_token token;
    for (int depth = 1; depth > 0 && sl_sql_next(rest, is_postgresql, &token);)
        depth += is(token, "(") - is(token, ")");
}

bool sl_sql_limits_rows(const char *query, bool is_postgresql) {
    bool in_expression = false;
    sl_sql_token before = {SL_SQL_BLANK, SL_LITERAL("")};
    for (sl_sql_token token; (token = take(&query, is_postgresql)).text.size > 0; before = token) {
        if (is(before, ".") && token.kind == SL_SQL_WORD)
            continue; /* A name, whatever it spells. */
        if (is(token, "LIMIT") || is(token, "FETCH"))
            return true;
        if (is(token, "(") && (in_expression || is(before, "ARRAY")))
            skip_bracket(&query, is_postgresql);
        else if (is(token, "SELECT") || is(token, "WHERE") || is(token, "ON") || is(token, "BY"))
            in_expression = true;
        else if (is(token, "FROM") || is(token, "JOIN") || is(token, "UNION") ||
                 is(token, "INTERSECT") || is(token, ")"))
            in_expression = false;
    }
    return false;
}

bool sl_sql_mentions(const char *query, sl_bytes name, bool is_postgresql) {
    for (sl_sql_token token; sl_sql_next(&query, is_postgresql, &token);) {
        sl_bytes text = token.text;
        if (token.kind == SL_SQL_QUOTED && text.size >= 2 &&
            text.data[0] == (is_postgresql ? '"' : '`'))
            text = (sl_bytes){text.data + 1, text.size - 2};
        if (sl_sql_same_name(text, name))
            return true;
    }
    return false;
}
