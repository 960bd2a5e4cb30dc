#include "config/file_lexer.h"

#include <ctype.h>

#include "base/text/utf8.h"

/* libconfig takes time with the square of a block's settings, and 100 bytes for each value. */
enum { MAX_DEPTH = 32, MAX_BLOCK_SETTINGS = 1000, MAX_VALUES = 200000 };

#define VALUE_ENDS ";,)]}#\r\n"
#define WORD_ENDS VALUE_ENDS " \t\"([{="

typedef struct lexer {
    const char *at;
    sl_buffer *out;
    int line;
    char previous;        /* The last token: its punctuation, '"' for a value, 'n' for a name. */
    size_t last_comma;    /* Where it is in `out`. */
    int long_string_line; /* Where a string first spans lines, which suggests a missing quote. */
    struct {
        char closer;
        int line;
        size_t first_name;
    } open[MAX_DEPTH];
    size_t depth, values;
    SL_VECTOR(sl_bytes) names; /* Of the settings so far in every open block. */
} lexer;

static bool is_any(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

static bool is_next(const lexer *lex, const char *text) {
    return strncmp(lex->at, text, strlen(text)) == 0;
}

static bool in_list(const lexer *lex) {
    return lex->depth > 0 && lex->open[lex->depth - 1].closer != '}';
}

static bool expects_value(const lexer *lex) {
    return in_list(lex) || is_any(lex->previous, "=:");
}

/* Passes one byte, or one line end of any system. */
static void pass(lexer *lex, bool keep) {
    if (is_any(*lex->at, "\r\n")) {
        lex->at += is_next(lex, "\r\n");
        lex->line++;
        sl_buffer_add_char(lex->out, '\n');
    } else if (keep) {
        sl_buffer_add_char(lex->out, *lex->at);
    }
    lex->at++;
}

static sl_status pass_block_comment(lexer *lex, sl_error *err) {
    const char *end = strstr(lex->at + 2, "*/");
    if (end == NULL)
        return sl_fail(err, SL_FATAL, "this comment is never closed; end it with */");
    while (lex->at < end + 2)
        pass(lex, false);
    sl_buffer_add_char(lex->out, ' ');
    return SL_OK;
}

static sl_status begin_value(lexer *lex, sl_error *err) {
    if (in_list(lex) && !is_any(lex->previous, "([,"))
        return sl_fail(err, SL_FATAL, "a comma is missing before this item of the list");
    if (++lex->values > MAX_VALUES)
        return sl_fail(err, SL_FATAL, "a file can have %d values at most", MAX_VALUES);
    lex->previous = '"';
    return SL_OK;
}

static sl_status copy_string(lexer *lex, sl_error *err) {
    SL_TRY(begin_value(lex, err));
    int first_line = lex->line;
    const char *start = lex->at;
    pass(lex, true);
    while (*lex->at != '"') {
        if (*lex->at == '\0') {
            lex->long_string_line = lex->long_string_line != 0 ? lex->long_string_line : first_line;
            return sl_fail(err, SL_FATAL, "a string is never closed");
        }
        if (is_next(lex, "\\x00") || is_next(lex, "\\X00"))
            return sl_fail(err, SL_FATAL, "a string cannot hold \\x00");
        if (is_next(lex, "\\\"") || is_next(lex, "\\\\"))
            pass(lex, true);
        else if (*lex->at == '\\' && !is_any(lex->at[1], "fnrtxX"))
            sl_buffer_add_char(lex->out, '\\'); /* Or libconfig 1.8 would change \a, \b and \v. */
        pass(lex, true);
    }
    pass(lex, true);
    if (lex->line > first_line && lex->long_string_line == 0)
        lex->long_string_line = first_line;
    if (!sl_utf8_valid((sl_bytes){start, (size_t)(lex->at - start)}))
        return sl_fail(err, SL_FATAL, "this string is not UTF-8; save the file as UTF-8");
    return SL_OK;
}

/* A word, or a number and the unit after it, as in `64 MiB`. */
static sl_bytes bare_value(const char *at) {
    size_t size = strcspn(at, WORD_ENDS);
    const char *comment = memmem(at, size, "/*", 2);
    if (comment != NULL)
        return (sl_bytes){at, (size_t)(comment - at)};
    const char *unit_end = at + size + strspn(at + size, " ");
    while (isalpha((unsigned char)*unit_end))
        unit_end++;
    char after = unit_end[strspn(unit_end, " \t")];
    if (sl_is_digit(*at) && (after == '\0' || is_any(after, VALUE_ENDS "/")))
        size = (size_t)(unit_end - at);
    return sl_bytes_trim((sl_bytes){at, size});
}

static sl_status quote_bare_value(lexer *lex, sl_error *err) {
    SL_TRY(begin_value(lex, err));
    sl_bytes value = bare_value(lex->at);
    for (size_t i = 0; i < value.size; i++)
        if (!isalnum((unsigned char)value.data[i]) && !is_any(value.data[i], "+-_.:/* "))
            return sl_fail(err, SL_FATAL, "put this value in plain double quotes");
    lex->at += value.size;
    /* libconfig's suffix for a 64-bit integer. */
    if (value.size > 1 && strspn(value.data, "0123456789") == value.size - 1 &&
        value.data[value.size - 1] == 'L')
        value.size--;
    sl_buffer_printf(lex->out, "\"%.*s\"", SL_SPAN(value));
    return SL_OK;
}

static sl_status open_bracket(lexer *lex, sl_error *err) {
    SL_TRY(begin_value(lex, err));
    if (lex->depth == MAX_DEPTH)
        return sl_fail(err, SL_FATAL, "brackets are nested more than %d deep", MAX_DEPTH);
    char opener = lex->previous = *lex->at++;
    lex->open[lex->depth].closer = (char)(opener == '{' ? '}' : opener == '[' ? ']' : ')');
    lex->open[lex->depth].first_name = lex->names.count;
    lex->open[lex->depth++].line = lex->line;
    sl_buffer_add_char(lex->out, opener == '{' ? '{' : '(');
    return SL_OK;
}

static sl_status close_bracket(lexer *lex, sl_error *err) {
    char closer = *lex->at++;
    if (lex->depth == 0)
        return sl_fail(err, SL_FATAL, "this %c closes nothing", closer);
    lex->depth--;
    if (closer != lex->open[lex->depth].closer)
        return sl_fail(err, SL_FATAL, "expected %c, to close the bracket of line %d, but found %c",
                       lex->open[lex->depth].closer, lex->open[lex->depth].line, closer);
    lex->names.count = lex->open[lex->depth].first_name;
    if (lex->previous == ',')
        lex->out->data[lex->last_comma] = ' ';
    lex->previous = closer;
    sl_buffer_add_char(lex->out, closer == '}' ? '}' : ')');
    return SL_OK;
}

/* libconfig finds a duplicate too, but does not say which name it is. */
static sl_status note_name(lexer *lex, sl_error *err) {
    sl_bytes name = {lex->at, strcspn(lex->at, WORD_ENDS ":")};
    if (!is_any(name.data[name.size + strspn(name.data + name.size, " \t")], "=:"))
        return SL_OK;
    size_t first = lex->depth > 0 ? lex->open[lex->depth - 1].first_name : 0;
    if (lex->names.count - first == MAX_BLOCK_SETTINGS)
        return sl_fail(err, SL_FATAL, "a block can have %d settings at most", MAX_BLOCK_SETTINGS);
    for (size_t i = first; i < lex->names.count; i++)
        if (sl_bytes_equal(lex->names.items[i], name))
            return sl_fail(err, SL_FATAL, "%.*s: duplicate setting name; keep one of them",
                           SL_SPAN(name));
    *SL_PUSH(&lex->names) = name;
    return SL_OK;
}

static sl_status next_token(lexer *lex, sl_error *err) {
    char c = *lex->at;
    if (isspace((unsigned char)c)) {
        pass(lex, true);
    } else if (is_next(lex, "\xC2\xA0")) { /* The space that text copied from a web page has. */
        lex->at += 2;
        sl_buffer_add_char(lex->out, ' ');
    } else if (c == '#' || is_next(lex, "//")) {
        lex->at += strcspn(lex->at, "\r\n");
    } else if (is_next(lex, "/*")) {
        return pass_block_comment(lex, err);
    } else if (c == '"' && (expects_value(lex) || lex->previous == '"')) {
        return copy_string(lex, err);
    } else if (c == '"') { /* libconfig refuses this too, but leaks the string. */
        return sl_fail(err, SL_FATAL,
                       "a quote is out of place; close each string on this line, and write names "
                       "without them");
    } else if (is_any(c, "{[(")) {
        return open_bracket(lex, err);
    } else if (is_any(c, "}])")) {
        return close_bracket(lex, err);
    } else if (c == '@') {
        return sl_fail(err, SL_FATAL,
                       "@include is not supported; ${file:PATH:KEY} reads a value "
                       "from another file");
    } else if (expects_value(lex) && !is_any(c, "=;,")) {
        return quote_bare_value(lex, err);
    } else {
        if (isalpha((unsigned char)c) && lex->previous != 'n')
            SL_TRY(note_name(lex, err));
        lex->previous = (char)(is_any(c, "=:;,") ? c : 'n');
        lex->last_comma = c == ',' ? lex->out->size : lex->last_comma;
        pass(lex, true);
    }
    return SL_OK;
}

sl_status sl_file_lexer_prepare(const char *text, sl_buffer *out, int *line, sl_error *err) {
    lexer lex = {.at = text, .out = out, .line = 1};
    sl_status status = SL_OK;
    while (status == SL_OK && *lex.at != '\0')
        status = next_token(&lex, err);
    /* libconfig would point at the end of the file. */
    if (status == SL_OK && lex.depth > 0) {
        lex.line = lex.open[lex.depth - 1].line;
        status = sl_fail(err, SL_FATAL, "the bracket here is never closed; a %c is missing",
                         lex.open[lex.depth - 1].closer);
    }
    free(lex.names.items);
    *line = lex.long_string_line != 0 ? lex.long_string_line : lex.line;
    if (status != SL_OK && lex.long_string_line != 0)
        sl_fail(err, SL_FATAL, "a closing quote seems to be missing here (at line %d, %s)",
                lex.line, err->message);
    return status;
}
