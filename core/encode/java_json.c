#include "encode/java_json.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/json/plain_run.h"
#include "base/json/writer.h"
#include "base/text/utf8.h"

/* Text -----------------------------------------------------------------------------------------*/

typedef struct utf16_character {
    uint32_t units[2];
    size_t count;
} utf16_character;

/* Moves the first character out of text, which is not empty. */
static utf16_character take_character(sl_bytes *text) {
    size_t length = sl_utf8_sequence(text->data, text->data + text->size);
    SL_ASSERT(length > 0);
    uint32_t code = (uint8_t)text->data[0] & (length == 1 ? 0x7Fu : 0x7Fu >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((uint8_t)text->data[i] & 0x3Fu);
    *text = sl_bytes_after(*text, length);
    if (code <= 0xFFFF)
        return (utf16_character){{code}, 1};
    code -= 0x10000;
    return (utf16_character){{0xD800 | code >> 10, 0xDC00 | (code & 0x3FF)}, 2};
}

void sl_java_add_string(sl_buffer *out, sl_bytes text) {
    if (SL_LIKELY(sl_json_add_plain_string(out, text)))
        return;
    sl_buffer_add_char(out, '"');
    while (text.size > 0) {
        size_t plain = (size_t)(sl_json_skip_plain(text.data, text.data + text.size) - text.data);
        sl_buffer_add(out, (sl_bytes){text.data, plain});
        text = sl_bytes_after(text, plain);
        if (text.size == 0)
            break;
        const char *start = text.data;
        utf16_character character = take_character(&text);
        if (character.count == 1 && character.units[0] >= 0x80)
            sl_buffer_add(out, (sl_bytes){start, (size_t)(text.data - start)});
        else
            for (size_t i = 0; i < character.count; i++)
                sl_json_add_escape(out, (uint16_t)character.units[i], "0123456789ABCDEF");
    }
    sl_buffer_add_char(out, '"');
}

/* HashMap --------------------------------------------------------------------------------------*/

enum { FIRST_BUCKET_COUNT = 16, LONGEST_CHAIN = 8, FEWEST_BUCKETS_FOR_TREES = 64 };

/* String.hashCode, with its high half folded into the low one. */
static uint32_t map_hash(sl_bytes name) {
    uint32_t hash = 0;
    while (name.size > 0) {
        utf16_character character = take_character(&name);
        for (size_t i = 0; i < character.count; i++)
            hash = 31 * hash + character.units[i];
    }
    return hash ^ hash >> 16;
}

/* Owns: the caller. */
static uint32_t *hash_all(const sl_bytes *names, size_t count) {
    uint32_t *hashes = sl_alloc(count * sizeof *hashes);
    for (size_t i = 0; i < count; i++)
        hashes[i] = map_hash(names[i]);
    return hashes;
}

/* A map doubles once it is over three quarters full, and a small one also when a chain is long. */
uint32_t sl_java_map_buckets(const sl_bytes *names, size_t count) {
    SL_AUTO_FREE uint32_t *hashes = hash_all(names, count);
    uint32_t buckets = FIRST_BUCKET_COUNT;
    for (size_t added = 0; added < count; added++) {
        size_t chain = 1;
        for (size_t i = 0; i < added && buckets < FEWEST_BUCKETS_FOR_TREES; i++)
            chain += hashes[i] % buckets == hashes[added] % buckets;
        if (chain > LONGEST_CHAIN)
            buckets *= 2;
        if (added + 1 > (size_t)buckets / 4 * 3)
            buckets *= 2;
    }
    return buckets;
}

void sl_java_map_order(const sl_bytes *names, size_t count, uint32_t buckets, size_t *order) {
    SL_AUTO_FREE uint32_t *hashes = hash_all(names, count);
    /* An insertion sort, since the names in one bucket keep their order. */
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && hashes[order[place - 1]] % buckets > hashes[i] % buckets; place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
}

/* Numbers --------------------------------------------------------------------------------------*/

/* d.ddd times ten to the exponent. Zeros follow the `count` digits that matter. */
typedef struct decimal {
    char digits[DBL_DECIMAL_DIG];
    int count, exponent;
} decimal;

static decimal split_scientific(const char *text) {
    decimal number = {0};
    memset(number.digits, '0', sizeof number.digits);
    for (int place = 0; *text != 'e'; text++) {
        if (!sl_is_digit(*text))
            continue;
        number.digits[place++] = *text;
        if (*text != '0')
            number.count = place;
    }
    number.exponent = (int)strtol(text + 1, NULL, 10);
    return number;
}

static double read_back(const char *text, bool single) {
    return single ? (double)strtof(text, NULL) : strtod(text, NULL);
}

/* The fewest digits, but at least two, that read back as the same value. */
static decimal shortest_decimal(double magnitude, bool single) {
    bool is_subnormal = magnitude < (single ? FLT_MIN : DBL_MIN);
    char text[32];
    for (int digits = is_subnormal ? 2 : single ? FLT_DIG : DBL_DIG;; digits++) {
        snprintf(text, sizeof text, "%.*e", digits - 1, magnitude);
        double nearest = read_back(text, single);
        if (nearest == magnitude || digits == DBL_DECIMAL_DIG)
            return split_scientific(text);
        /* Above a power of two the values lie twice as far apart as below it, so the next decimal
         * up can read back where the nearest does not. After a 9 it would be a shorter one. */
        char *last_digit = &text[digits];
        if (nearest < magnitude && *last_digit != '9') {
            ++*last_digit;
            if (read_back(text, single) == magnitude)
                return split_scientific(text);
        }
    }
}

/* With `whole` digits before the point, and at least one after it. */
static void add_digits(sl_buffer *out, const decimal *number, int whole) {
    for (int place = SL_MIN(whole - 1, 0); place < SL_MAX(number->count, whole + 1); place++) {
        if (place == whole)
            sl_buffer_add_char(out, '.');
        sl_buffer_add(out, (sl_bytes){place < 0 ? "0" : &number->digits[place], 1});
    }
}

static void add_number(sl_buffer *out, double value, bool single) {
    if (!isfinite(value)) {
        sl_json_add_double(out, value);
        return;
    }
    if (!single && fabs(value) >= 1e-3 && fabs(value) < 1e7 &&
        sl_json_add_short_decimal(out, value)) {
        if (value == (int32_t)value)
            sl_buffer_add(out, SL_LITERAL(".0"));
        return;
    }
    if (signbit(value))
        sl_buffer_add_char(out, '-');
    decimal number = shortest_decimal(fabs(value), single);
    if (number.exponent >= -3 && number.exponent < 7) {
        add_digits(out, &number, number.exponent + 1);
        return;
    }
    add_digits(out, &number, 1);
    sl_buffer_add_char(out, 'E');
    sl_buffer_add_int(out, number.exponent);
}

void sl_java_add_double(sl_buffer *out, double value) {
    add_number(out, value, false);
}

void sl_java_add_float(sl_buffer *out, float value) {
    add_number(out, value, true);
}
