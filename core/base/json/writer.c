#include "base/json/writer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/json/plain_run.h"
#include "base/text/utf8.h"

void sl_json_add_escape(sl_buffer *out, uint16_t unit, const char *hex) {
    static const char short_forms[] = {['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r',
                                       ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\'};
    if (unit < sizeof short_forms && short_forms[unit] != 0) {
        sl_buffer_add(out, (sl_bytes){(char[]){'\\', short_forms[unit]}, 2});
        return;
    }
    char escape[] = {'\\',          'u', hex[unit >> 12], hex[unit >> 8 & 15], hex[unit >> 4 & 15],
                     hex[unit & 15]};
    sl_buffer_add(out, (sl_bytes){escape, sizeof escape});
}

/* Checks the text as it copies it. The last block or word overlaps the one before. */
static inline bool copy_if_plain(char *to, sl_bytes text) {
#ifdef __SSE2__
    if (text.size >= sizeof(__m128i)) {
        for (size_t done = 0; done < text.size; done += sizeof(__m128i)) {
            size_t from = SL_MIN(done, text.size - sizeof(__m128i));
            __m128i block = _mm_loadu_si128((const __m128i *)(text.data + from));
            if (sl_json_find_special(block) != 0)
                return false;
            _mm_storeu_si128((__m128i *)(to + from), block);
        }
        return true;
    }
#endif
    uint64_t word;
    if (text.size < sizeof word) {
        for (size_t i = 0; i < text.size; i++)
            if (!sl_json_is_plain(to[i] = text.data[i]))
                return false;
        return true;
    }
    for (size_t done = 0; done < text.size; done += sizeof word) {
        size_t from = SL_MIN(done, text.size - sizeof word);
        memcpy(&word, text.data + from, sizeof word);
        if (!sl_json_are_plain(word))
            return false;
        memcpy(to + from, &word, sizeof word);
    }
    return true;
}

bool sl_json_add_plain_string(sl_buffer *out, sl_bytes text) {
    char *at = sl_buffer_reserve(out, text.size + 2);
    if (!copy_if_plain(at + 1, text))
        return false;
    at[0] = at[text.size + 1] = '"';
    out->size += text.size + 2;
    return true;
}

void sl_json_add_string(sl_buffer *out, sl_bytes text) {
    if (SL_LIKELY(sl_json_add_plain_string(out, text)))
        return;
    sl_buffer_add_char(out, '"');
    while (text.size > 0) {
        const char *end = text.data + text.size;
        const char *stop = sl_json_skip_plain(text.data, end);
        sl_buffer_add(out, (sl_bytes){text.data, (size_t)(stop - text.data)});
        if (stop == end)
            break;
        size_t length = sl_utf8_sequence(stop, end);
        if (length == 1)
            sl_json_add_escape(out, (uint8_t)*stop, "0123456789abcdef");
        else
            sl_buffer_add(out, length > 1 ? (sl_bytes){stop, length} : SL_LITERAL("\xEF\xBF\xBD"));
        text = sl_bytes_after(text, (size_t)(stop - text.data) + SL_MAX(length, 1));
    }
    sl_buffer_add_char(out, '"');
}

/* The digits and the scale are exact, so their quotient is what strtod would read back. */
bool sl_json_add_short_decimal(sl_buffer *out, double value) {
    double size = fabs(value);
    if (size < 1e-4 && size != 0)
        return false;
    uint64_t scale = 1;
    for (size_t decimals = 0; size * (double)scale < 1e15; decimals++, scale *= 10) {
        uint64_t digits = ((uint64_t)(2 * size * (double)scale) + 1) / 2; /* The nearest. */
        if ((double)digits / (double)scale != size)
            continue;
        if (value < 0)
            sl_buffer_add_char(out, '-');
        sl_buffer_add_uint(out, digits / scale, 1);
        if (decimals > 0) {
            sl_buffer_add_char(out, '.');
            sl_buffer_add_uint(out, digits % scale, decimals);
        }
        return true;
    }
    return false;
}

static void add_number(sl_buffer *out, double value, bool single) {
    if (!isfinite(value)) {
        sl_json_add_string(out, sl_text(isnan(value) ? "NaN"
                                        : value > 0  ? "Infinity"
                                                     : "-Infinity"));
        return;
    }
    /* Readers that tell integers from floats would take -0 for 0. */
    if (value == 0 && signbit(value)) {
        sl_buffer_add(out, SL_LITERAL("-0.0"));
        return;
    }
    if (!single && sl_json_add_short_decimal(out, value))
        return;
    /* %g drops trailing zeros, so the search can start at the digits that always survive, except
     * among the subnormals, which have fewer. */
    bool subnormal = fabs(value) < (single ? FLT_MIN : DBL_MIN);
    char text[40];
    for (int digits = subnormal ? 1 : single ? FLT_DIG : DBL_DIG; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    sl_buffer_add(out, sl_text(text));
}

void sl_json_add_double(sl_buffer *out, double value) {
    add_number(out, value, false);
}

void sl_json_add_float(sl_buffer *out, float value) {
    add_number(out, value, true);
}
