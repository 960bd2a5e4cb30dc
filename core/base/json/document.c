#include "base/json/document.h"

#include <stdio.h>

#include "base/text/utf8.h"

/* Gives the string's closing quote, or the last byte of the text. */
static char *pass_string(char *at) {
    while (at[1] != '\0') {
        at++;
        if (*at == '"')
            break;
        at += *at == '\\' && at[1] != '\0';
    }
    return at;
}

/* With spaces, so that lines and columns stay as they are. */
static void blank_trailing_commas(char *text) {
    char previous = '[', *comma = NULL;
    for (char *at = text; *at != '\0'; at++) {
        if (strchr(" \t\r\n", *at) != NULL)
            continue;
        if (comma != NULL && (*at == '}' || *at == ']'))
            *comma = ' ';
        comma = *at == ',' && strchr("{[,:", previous) == NULL ? at : NULL;
        previous = *at;
        if (*at == '"')
            at = pass_string(at);
    }
}

static sl_bytes cause_of(const json_error_t *error) {
    switch (json_error_code(error)) {
    case json_error_invalid_utf8:
        return SL_LITERAL("this is not UTF-8; save it as UTF-8");
    case json_error_duplicate_key:
        return SL_LITERAL("this name is given twice; keep one of them");
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return SL_LITERAL("this text has \\u0000 in it; take it out");
    case json_error_stack_overflow:
        return SL_LITERAL("it is nested too deeply");
    default:
        break;
    }
    /* jansson ends its own words by quoting the text. */
    const char *quote = strstr(error->text, " near ");
    return (sl_bytes){error->text,
                      quote != NULL ? (size_t)(quote - error->text) : strlen(error->text)};
}

json_t *sl_json_document_read(sl_bytes text, sl_json_flaw *flaw) {
    if (!sl_utf8_take_text(&text)) {
        *flaw = (sl_json_flaw){1, 1, "it has NUL bytes, as UTF-16 does; save it as UTF-8"};
        return NULL;
    }
    SL_AUTO_FREE char *copy = sl_bytes_dup(text);
    blank_trailing_commas(copy);
    json_error_t error;
    json_t *document = json_loads(copy, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);
    if (document == NULL) {
        sl_bytes cause = cause_of(&error);
        *flaw = (sl_json_flaw){.line = error.line, .column = error.column};
        snprintf(flaw->cause, sizeof flaw->cause, "%.*s", SL_SPAN(cause));
    }
    return document;
}

size_t sl_json_document_count_values(sl_bytes text) {
    size_t count = 1;
    bool is_in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '"')
            is_in_string = !is_in_string;
        else if (is_in_string)
            i += c == '\\';
        else
            count += c == '{' || c == '[' || c == ',';
    }
    return count;
}
