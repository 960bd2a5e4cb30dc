#include "base/text/percent.h"

#include <ctype.h>

bool sl_is_unreserved(uint8_t byte) {
    return byte < 0x80 &&
           (isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~');
}

void sl_percent_encode(sl_buffer *out, sl_bytes text, sl_byte_test *is_plain) {
    for (size_t i = 0; i < text.size; i++) {
        if (is_plain != NULL && is_plain((uint8_t)text.data[i]))
            sl_buffer_add_char(out, text.data[i]);
        else
            sl_buffer_printf(out, "%%%02X", (uint8_t)text.data[i]);
    }
}
