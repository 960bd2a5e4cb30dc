#include "base/text/identifier.h"

#include <ctype.h>

static bool is_escape_digit(char c) {
    return sl_is_digit(c) || (c >= 'A' && c <= 'F');
}

static bool looks_escaped(sl_bytes text) {
    return text.size >= 4 && sl_bytes_start_with(text, SL_LITERAL("_x")) &&
           is_escape_digit(text.data[2]) && is_escape_digit(text.data[3]);
}

static bool is_allowed_at(sl_bytes name, size_t place) {
    unsigned char c = (unsigned char)name.data[place];
    return c < 0x80 && (isalpha(c) || c == '_' || (place > 0 && isdigit(c)));
}

void sl_identifier_add(sl_buffer *out, sl_bytes name) {
    bool is_allowed = true;
    for (size_t i = 0; i < name.size; i++)
        is_allowed &= is_allowed_at(name, i);
    if (name.size == 0)
        sl_buffer_add_char(out, '_');
    for (size_t i = 0; i < name.size; i++) {
        if (is_allowed || (is_allowed_at(name, i) && !looks_escaped(sl_bytes_after(name, i))))
            sl_buffer_add_char(out, name.data[i]);
        else
            sl_buffer_printf(out, "_x%02X", (unsigned char)name.data[i]);
    }
}
