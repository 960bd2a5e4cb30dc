/* Borrowed spans (sl_bytes) and the owning buffer. Thread: a buffer has one user at a time. */
#pragma once

#include <string.h>

#include "base/memory.h"
#include "base/string_list.h"

#define SL_LITERAL(text) ((sl_bytes){"" text, sizeof(text) - 1})
/* The arguments for a "%.*s". */
#define SL_SPAN(bytes) (int)(bytes).size, (bytes).data

static inline sl_bytes sl_text(const char *text) {
    return (sl_bytes){text, strlen(text)};
}

static inline bool sl_bytes_equal(sl_bytes a, sl_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Either may be NULL. */
static inline bool sl_same_text(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static inline bool sl_bytes_start_with(sl_bytes bytes, sl_bytes prefix) {
    return bytes.size >= prefix.size && sl_bytes_equal((sl_bytes){bytes.data, prefix.size}, prefix);
}

static inline sl_bytes sl_bytes_after(sl_bytes bytes, size_t skipped) {
    return (sl_bytes){bytes.data + skipped, bytes.size - skipped};
}

/* Moves `size` bytes from the front of *in to *part. False if there are fewer. */
SL_INLINE SL_MUST_USE bool sl_bytes_take(sl_bytes *in, uint64_t size, sl_bytes *part) {
    if (size > in->size)
        return false;
    *part = (sl_bytes){in->data, (size_t)size};
    *in = sl_bytes_after(*in, part->size);
    return true;
}

static inline bool sl_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Bytewise, a prefix first. */
int sl_bytes_compare(sl_bytes a, sl_bytes b);
/* Without ASCII white space at either end. */
sl_bytes sl_bytes_trim(sl_bytes bytes);
sl_bytes sl_without_final_slashes(const char *path);
/* Moves the text up to the next separator, or the end, from *rest to *part. False once the last
 * part has been taken; an empty text has one empty part. */
bool sl_bytes_split(sl_bytes *rest, char separator, sl_bytes *part);
/* A NUL-terminated copy. Owns: the caller frees it. */
char *sl_bytes_dup(sl_bytes bytes);
/* An optional minus sign and digits, and nothing else. False on overflow. */
SL_MUST_USE bool sl_bytes_to_int64(sl_bytes text, int64_t *value);

enum { SL_MOST_DIGITS = 20 }; /* Of 64 bits. */
extern const uint64_t sl_powers_of_ten[SL_MOST_DIGITS];

/* The lowest `count` decimal digits, with no NUL. */
void sl_write_digits(char *at, uint64_t value, size_t count);

/* A zeroed buffer is empty. Setting size to 0 empties one and keeps its memory. */
typedef struct sl_buffer {
    char *data;
    size_t size, capacity;
} sl_buffer;

void sl_buffer_grow(sl_buffer *buffer, size_t room);
void sl_buffer_free(sl_buffer *buffer);

/* Where the next `room` bytes may be written. The caller adds what it wrote to size. */
static inline char *sl_buffer_reserve(sl_buffer *buffer, size_t room) {
    if (SL_UNLIKELY(buffer->capacity - buffer->size <= room))
        sl_buffer_grow(buffer, room);
    return buffer->data + buffer->size;
}

static inline void sl_buffer_add(sl_buffer *buffer, sl_bytes bytes) {
    if (bytes.size == 0)
        return;
    memcpy(sl_buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void sl_buffer_add_char(sl_buffer *buffer, char c) {
    *sl_buffer_reserve(buffer, 1) = c;
    buffer->size++;
}

static inline sl_bytes sl_buffer_bytes(const sl_buffer *buffer) {
    return (sl_bytes){buffer->data != NULL ? buffer->data : "", buffer->size};
}

/* Empties the buffer, and frees it if one large value has grown it past keep_bytes. */
static inline void sl_buffer_reset(sl_buffer *buffer, size_t keep_bytes) {
    buffer->size = 0;
    if (SL_UNLIKELY(buffer->capacity > keep_bytes))
        sl_buffer_free(buffer);
}

/* In decimal, with zeros in front up to min_digits (at most SL_MOST_DIGITS). */
void sl_buffer_add_uint(sl_buffer *buffer, uint64_t value, size_t min_digits);
/* The lowest `digits` digits, at most 16, in lower case. */
void sl_buffer_add_hex(sl_buffer *buffer, uint64_t value, size_t digits);
void sl_buffer_add_int(sl_buffer *buffer, int64_t value);
void sl_buffer_printf(sl_buffer *buffer, const char *format, ...) SL_PRINTF(2, 3);
/* The contents, NUL-terminated. Valid until the buffer changes. */
char *sl_buffer_text(sl_buffer *buffer);
