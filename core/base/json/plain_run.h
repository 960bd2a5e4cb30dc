/* The inner loop of the JSON scanner and writer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool sl_json_is_plain(char c) {
    return (int8_t)c >= 0x20 && c != '"' && c != '\\';
}

/* Tests eight bytes at once. Among ASCII bytes, a subtraction sets a top bit only if one is less.
 */
static inline bool sl_json_are_plain(uint64_t word) {
    const uint64_t each = 0x0101010101010101;
    uint64_t control = word - each * 0x20;
    uint64_t quote = (word ^ each * '"') - each, backslash = (word ^ each * '\\') - each;
    return ((word | control | quote | backslash) & each * 0x80) == 0;
}

#ifdef __SSE2__
/* A bit for each of the 16 bytes that is not plain. */
static inline unsigned sl_json_find_special(__m128i block) {
    /* The comparison is signed, so it takes in the non-ASCII bytes too. */
    return (unsigned)_mm_movemask_epi8(_mm_cmplt_epi8(block, _mm_set1_epi8(0x20)) |
                                       _mm_cmpeq_epi8(block, _mm_set1_epi8('"')) |
                                       _mm_cmpeq_epi8(block, _mm_set1_epi8('\\')));
}
#endif

/* The first quote, backslash, control character or non-ASCII byte, or else `end`. */
static inline const char *sl_json_skip_plain(const char *at, const char *end) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        unsigned found = sl_json_find_special(_mm_loadu_si128((const __m128i *)at));
        if (found != 0)
            return at + __builtin_ctz(found);
    }
#endif
    while (at < end && sl_json_is_plain(*at))
        at++;
    return at;
}
