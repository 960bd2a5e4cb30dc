#include "base/text/utf8.h"

size_t sl_utf8_sequence(const char *at, const char *end) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)at[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || (size_t)(end - at) < length)
        return 0;
    uint32_t code_point = lead & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)at[i] & 0xC0) != 0x80)
            return 0;
        code_point = code_point << 6 | ((uint8_t)at[i] & 0x3Fu);
    }
    bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
    return code_point < least[length] || code_point > 0x10FFFF || surrogate ? 0 : length;
}

static bool is_ascii(sl_bytes text) {
    uint64_t word, all = 0;
    if (text.size < sizeof word) {
        for (size_t i = 0; i < text.size; i++)
            all |= (uint8_t)text.data[i];
        return all < 0x80;
    }
    /* The last word may overlap the one before it. */
    for (size_t at = 0; at < text.size; at += sizeof word) {
        memcpy(&word, text.data + SL_MIN(at, text.size - sizeof word), sizeof word);
        all |= word;
    }
    return (all & UINT64_C(0x8080808080808080)) == 0;
}

bool sl_utf8_valid(sl_bytes text) {
    if (is_ascii(text))
        return true;
    for (size_t at = 0; at < text.size;) {
        size_t length = sl_utf8_sequence(text.data + at, text.data + text.size);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

void sl_utf8_add(sl_buffer *out, uint32_t code_point) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    sl_buffer_add_char(out, (char)(lead[trailing] | code_point >> (6 * trailing)));
    while (trailing-- > 0)
        sl_buffer_add_char(out, (char)(0x80 | (code_point >> (6 * trailing) & 0x3F)));
}

int32_t sl_utf16_escape(const char *at, const char *end) {
    if (end - at < SL_UTF16_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < SL_UTF16_ESCAPE_BYTES; i++) {
        int letter = at[i] | 0x20;
        if (!sl_is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return -1;
        unit = unit * 16 + (sl_is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

const char *sl_utf8_add_escaped(sl_buffer *out, const char *at, const char *end) {
    enum { HIGH = 0xD800, LOW = 0xDC00, PAST_LOW = 0xE000 };
    int32_t code = sl_utf16_escape(at, end);
    if (code < 0 || (code >= LOW && code < PAST_LOW))
        return NULL;
    if (code >= HIGH && code < LOW) {
        at += SL_UTF16_ESCAPE_BYTES;
        int32_t low = sl_utf16_escape(at, end);
        if (low < LOW || low >= PAST_LOW)
            return NULL;
        code = 0x10000 + (code - HIGH) * 0x400 + (low - LOW);
    }
    sl_utf8_add(out, (uint32_t)code);
    return at + SL_UTF16_ESCAPE_BYTES;
}

bool sl_utf8_take_text(sl_bytes *text) {
    sl_bytes bom = SL_LITERAL("\xEF\xBB\xBF");
    if (sl_bytes_start_with(*text, bom))
        *text = sl_bytes_after(*text, bom.size);
    return text->size == 0 || memchr(text->data, '\0', text->size) == NULL;
}

void sl_utf8_add_printable(sl_buffer *out, sl_bytes text) {
    while (text.size > 0) {
        uint8_t lead = (uint8_t)text.data[0];
        size_t length = sl_utf8_sequence(text.data, text.data + text.size);
        bool c1_control = length == 2 && lead == 0xC2 && (uint8_t)text.data[1] < 0xA0;
        if (length == 0 || lead < 0x20 || lead == 0x7F || c1_control) {
            sl_buffer_printf(out, "\\x%02x", lead);
            length = 1;
        } else {
            sl_buffer_add(out, (sl_bytes){text.data, length});
        }
        text = sl_bytes_after(text, length);
    }
}
