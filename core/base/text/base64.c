#include "base/text/base64.h"

#include <nettle/base64.h>

#ifdef __x86_64__
#include <tmmintrin.h>
#endif

enum { BLOCK_BYTES = 16 };

#define SIX_FROM(letter, value)                                                                    \
    [letter] = (value), (value) + 1, (value) + 2, (value) + 3, (value) + 4, (value) + 5
#define TEN_FROM(letter, value)                                                                    \
    SIX_FROM(letter, value), (value) + 6, (value) + 7, (value) + 8, (value) + 9
#define ALPHABET_FROM(letter, value)                                                               \
    TEN_FROM(letter, value), TEN_FROM((letter) + 10, (value) + 10),                                \
        SIX_FROM((letter) + 20, (value) + 20)

/* One more than each digit's value, so that 0 is for every other byte. */
static const uint8_t digits[256] = {ALPHABET_FROM('A', 1), ALPHABET_FROM('a', 27),
                                    TEN_FROM('0', 53), ['+'] = 63, ['/'] = 64};

static inline bool decode_group(const char *in, char *out) {
    uint32_t a = digits[(uint8_t)in[0]] - 1u, b = digits[(uint8_t)in[1]] - 1u,
             c = digits[(uint8_t)in[2]] - 1u, d = digits[(uint8_t)in[3]] - 1u;
    uint32_t bits = a << 18 | b << 12 | c << 6 | d;
    out[0] = (char)(bits >> 16);
    out[1] = (char)(bits >> 8);
    out[2] = (char)bits;
    return (a | b | c | d) < 64;
}

#ifdef __x86_64__
/* Where a byte lies from `first` to `last`, what turns it into its value; elsewhere 0. */
static inline __m128i shift_of(__m128i block, char first, char last, int first_value) {
    __m128i within = _mm_and_si128(_mm_cmpgt_epi8(block, _mm_set1_epi8((char)(first - 1))),
                                   _mm_cmplt_epi8(block, _mm_set1_epi8((char)(last + 1))));
    return _mm_and_si128(within, _mm_set1_epi8((char)(first_value - first)));
}

/* Stops before a block that has anything but digits. Writes up to 4 bytes past what it decodes.
 * Returns how much of the text it took. */
__attribute__((target("ssse3"))) static size_t decode_blocks(sl_bytes text, char *out) {
    const __m128i order = _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1);
    size_t at = 0;
    for (; text.size - at >= BLOCK_BYTES; at += BLOCK_BYTES, out += (size_t)BLOCK_BYTES / 4 * 3) {
        __m128i block = _mm_loadu_si128((const __m128i *)(text.data + at));
        __m128i shift = shift_of(block, 'A', 'Z', 0) | shift_of(block, 'a', 'z', 26) |
                        shift_of(block, '0', '9', 52) | shift_of(block, '+', '+', 62) |
                        shift_of(block, '/', '/', 63);
        if (_mm_movemask_epi8(_mm_cmpeq_epi8(shift, _mm_setzero_si128())) != 0)
            break;
        /* Joins 6 bits and 6 by a weight of 1 << 6, and then 12 and 12 by one of 1 << 12. */
        __m128i pairs = _mm_maddubs_epi16(_mm_add_epi8(block, shift), _mm_set1_epi16(0x0140));
        __m128i groups = _mm_madd_epi16(pairs, _mm_set1_epi32(0x00011000));
        _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(groups, order));
    }
    return at;
}
#endif

bool sl_base64_decode(sl_buffer *out, sl_bytes text) {
    if (text.size == 0 || text.size % 4 != 0)
        return text.size == 0;
    char *room = sl_buffer_reserve(out, text.size / 4 * 3 + BLOCK_BYTES);
    size_t at = 0, last_at = text.size - 4;
#ifdef __x86_64__
    if (__builtin_cpu_supports("ssse3"))
        at = decode_blocks((sl_bytes){text.data, last_at}, room);
#endif
    for (; at < last_at; at += 4)
        if (!decode_group(text.data + at, room + at / 4 * 3))
            return false;

    char last[4];
    memcpy(last, text.data + last_at, sizeof last);
    size_t padding = 0;
    while (padding < 2 && last[3 - padding] == '=')
        last[3 - padding++] = 'A';
    if (!decode_group(last, room + last_at / 4 * 3))
        return false;
    out->size += text.size / 4 * 3 - padding;
    return true;
}

void sl_base64_encode(sl_buffer *out, sl_bytes bytes) {
    size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    base64_encode_raw(sl_buffer_reserve(out, size), bytes.size, (const uint8_t *)bytes.data);
    out->size += size;
}

void sl_base64url_encode(sl_buffer *out, sl_bytes bytes) {
    size_t start = out->size;
    sl_base64_encode(out, bytes);
    while (out->size > start && out->data[out->size - 1] == '=')
        out->size--;
    for (char *at = out->data + start; at < out->data + out->size; at++)
        *at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at);
}
