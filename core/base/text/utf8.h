/* UTF-8 as Unicode defines it: no overlong forms, no surrogates. Thread: any. */
#pragma once

#include "base/bytes.h"

/* The length of the sequence at `at`, which is before `end`; 0 if it is not a valid one. */
size_t sl_utf8_sequence(const char *at, const char *end);
bool sl_utf8_valid(sl_bytes text);
void sl_utf8_add(sl_buffer *out, uint32_t code_point);

enum { SL_UTF16_ESCAPE_BYTES = 6 };

/* The code unit of the \uXXXX at `at`, or -1 if there is none. */
int32_t sl_utf16_escape(const char *at, const char *end);
/* Adds the character that a \uXXXX, or a surrogate pair of them, stands for. Returns the position
 * after it, or NULL if there is none. */
const char *sl_utf8_add_escaped(sl_buffer *out, const char *at, const char *end);

/* For a file or a body that should be text. Skips the byte order mark that some editors put first.
 * False if it has NUL bytes, as UTF-16 does. */
SL_MUST_USE bool sl_utf8_take_text(sl_bytes *text);
/* Adds text with control characters and invalid bytes as \xNN, so that it can neither forge a line
 * nor drive a terminal. */
void sl_utf8_add_printable(sl_buffer *out, sl_bytes text);
