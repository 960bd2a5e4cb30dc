#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

const uint64_t sl_powers_of_ten[SL_MOST_DIGITS] = {1u,
                                                   10u,
                                                   100u,
                                                   1000u,
                                                   10000u,
                                                   100000u,
                                                   1000000u,
                                                   10000000u,
                                                   100000000u,
                                                   1000000000u,
                                                   10000000000u,
                                                   100000000000u,
                                                   1000000000000u,
                                                   10000000000000u,
                                                   100000000000000u,
                                                   1000000000000000u,
                                                   10000000000000000u,
                                                   100000000000000000u,
                                                   1000000000000000000u,
                                                   10000000000000000000u};

int sl_bytes_compare(sl_bytes a, sl_bytes b) {
    size_t shared = SL_MIN(a.size, b.size);
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

sl_bytes sl_bytes_trim(sl_bytes bytes) {
    while (bytes.size > 0 && is_space(bytes.data[0]))
        bytes = sl_bytes_after(bytes, 1);
    while (bytes.size > 0 && is_space(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

sl_bytes sl_without_final_slashes(const char *path) {
    sl_bytes kept = sl_text(path);
    while (kept.size > 0 && kept.data[kept.size - 1] == '/')
        kept.size--;
    return kept;
}

bool sl_bytes_split(sl_bytes *rest, char separator, sl_bytes *part) {
    if (rest->data == NULL)
        return false;
    const char *found = memchr(rest->data, separator, rest->size);
    *part = (sl_bytes){rest->data, found != NULL ? (size_t)(found - rest->data) : rest->size};
    *rest = found != NULL ? sl_bytes_after(*rest, part->size + 1) : (sl_bytes){0};
    return true;
}

char *sl_bytes_dup(sl_bytes bytes) {
    char *copy = sl_alloc(bytes.size + 1);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return copy;
}

bool sl_bytes_to_int64(sl_bytes text, int64_t *value) {
    bool negative = text.size > 0 && text.data[0] == '-';
    if (text.size == (size_t)negative)
        return false;
    uint64_t sum = 0;
    for (size_t i = negative; i < text.size; i++) {
        if (!sl_is_digit(text.data[i]) || sum > INT64_MAX / 10)
            return false;
        sum = sum * 10 + (uint64_t)(text.data[i] - '0');
    }
    if (sum > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - sum : sum);
    return true;
}

void sl_buffer_grow(sl_buffer *buffer, size_t room) {
    SL_ASSERT(room < SIZE_MAX / 2 - buffer->size);
    /* The spare byte is for sl_buffer_text's NUL. */
    size_t needed = SL_MAX(buffer->size + room + 1, 64);
    /* A little usually follows a large value, and must not cause it to be moved. */
    needed += needed / 32;
    size_t capacity = SL_MAX(needed, buffer->capacity + buffer->capacity / 2);
    buffer->data = sl_enlarge(buffer->data, buffer->capacity, capacity);
    buffer->capacity = capacity;
}

void sl_buffer_free(sl_buffer *buffer) {
    free(buffer->data);
    *buffer = (sl_buffer){0};
}

static inline void write_two_digits(char *at, uint32_t value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    memcpy(at, pairs + (size_t)value * 2, 2);
}

/* The four pairs do not wait for each other's divisions. */
static inline void write_eight_digits(char *at, uint32_t value) {
    uint32_t high = value / 10000, low = value % 10000;
    write_two_digits(at, high / 100);
    write_two_digits(at + 2, high % 100);
    write_two_digits(at + 4, low / 100);
    write_two_digits(at + 6, low % 100);
}

void sl_write_digits(char *at, uint64_t value, size_t count) {
    for (; count >= 8; count -= 8, value /= 100000000)
        write_eight_digits(at + count - 8, (uint32_t)(value % 100000000));
    for (; count >= 2; count -= 2, value /= 100)
        write_two_digits(at + count - 2, (uint32_t)(value % 100));
    if (count == 1)
        *at = (char)('0' + value % 10);
}

static inline size_t count_digits(uint64_t value) {
    /* 1233 / 4096 is just under log10(2), so this is the count or one less. */
    size_t estimate = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return estimate + ((value | 1) >= sl_powers_of_ten[estimate]);
}

void sl_buffer_add_uint(sl_buffer *buffer, uint64_t value, size_t min_digits) {
    SL_ASSERT(min_digits <= SL_MOST_DIGITS);
    size_t count = SL_MAX(count_digits(value), min_digits);
    sl_write_digits(sl_buffer_reserve(buffer, count), value, count);
    buffer->size += count;
}

void sl_buffer_add_hex(sl_buffer *buffer, uint64_t value, size_t digits) {
    char *at = sl_buffer_reserve(buffer, digits);
    buffer->size += digits;
    for (; digits > 0; value >>= 4)
        at[--digits] = "0123456789abcdef"[value & 15];
}

void sl_buffer_add_int(sl_buffer *buffer, int64_t value) {
    if (value < 0)
        sl_buffer_add_char(buffer, '-');
    sl_buffer_add_uint(buffer, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 1);
}

void sl_buffer_printf(sl_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    SL_ASSERT(length >= 0);

    va_start(arguments, format);
    vsnprintf(sl_buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

char *sl_buffer_text(sl_buffer *buffer) {
    *sl_buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}
