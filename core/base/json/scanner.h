/* A one-pass JSON scanner that allocates nothing and converts no numbers.
 *
 * It checks the grammar and the UTF-8 of all that it passes. Failure is sticky: every later call
 * returns false, so a caller may loop freely and ask sl_json_finish at the end.
 * Owns: nothing; results point into the text. Thread: one user per scanner. */
#pragma once

#include "base/bytes.h"

enum { SL_JSON_MAX_DEPTH = 128 };

typedef enum sl_json_kind {
    SL_JSON_NULL,
    SL_JSON_FALSE,
    SL_JSON_TRUE,
    SL_JSON_NUMBER,
    SL_JSON_STRING,
    SL_JSON_ARRAY,
    SL_JSON_OBJECT,
} sl_json_kind;

typedef struct sl_json_value {
    sl_json_kind kind;
    bool escaped;  /* A string whose text has backslashes. */
    sl_bytes text; /* As written; a string's is without its quotes. */
} sl_json_value;

/* With a string's quotes. */
static inline sl_bytes sl_json_written(const sl_json_value *value) {
    size_t quote = value->kind == SL_JSON_STRING;
    return (sl_bytes){value->text.data - quote, value->text.size + 2 * quote};
}

typedef struct sl_json {
    const char *at, *end;
    bool at_first; /* Just inside a bracket, where no comma is due. */
    bool failed;
} sl_json;

static inline sl_json sl_json_scan(sl_bytes text) {
    return (sl_json){.at = text.data, .end = text.data + text.size};
}

/* Passes one whole value. */
bool sl_json_next(sl_json *json, sl_json_value *value);
/* Passes a value that is spelled exactly as `known`, an array or object that was scanned before.
 * Otherwise stays where it is, and does not fail. */
bool sl_json_pass_known(sl_json *json, sl_bytes known);
/* Passes a null if one is next. Otherwise stays where it is, and does not fail. */
bool sl_json_pass_null(sl_json *json);

/* Passes '{' or '['. */
bool sl_json_enter(sl_json *json, char bracket);
/* Moves to the next member's value, or the next element, which the caller must then pass or enter.
 * At the closing bracket, passes it and returns false. */
bool sl_json_member(sl_json *json, sl_json_value *name);
bool sl_json_element(sl_json *json);
/* Passes the next member, if its name is spelled exactly as `name`, which needs no escapes, and has
 * no white space around it. Otherwise stays where it is, and does not fail. */
bool sl_json_pass_member(sl_json *json, sl_bytes name, sl_json_value *value);

/* True if nothing has failed and only white space is left. */
SL_MUST_USE bool sl_json_finish(sl_json *json);

bool sl_json_is_object(sl_bytes text);

/* Adds a scanned string's content, which is never longer than its text. False on half a surrogate
 * pair. */
SL_MUST_USE bool sl_json_unescape(sl_bytes text, sl_buffer *out);

/* A string's content: its own text, or else a copy added to scratch. Earlier results stay valid if
 * the caller has reserved the document's size there. */
static inline SL_MUST_USE bool sl_json_content(const sl_json_value *string, sl_buffer *scratch,
                                               sl_bytes *content) {
    *content = string->text;
    if (!string->escaped)
        return true;
    size_t start = scratch->size;
    bool valid = sl_json_unescape(string->text, scratch);
    *content = sl_bytes_after(sl_buffer_bytes(scratch), start);
    return valid;
}
