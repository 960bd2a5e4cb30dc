#include "base/text/percent.h"

#include <ctype.h>

bool sl_is_unreserved(uint8_t byte) {
    return byte < 0x80 &&
           (isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~');
}

void sl_percent_encode(sl_buffer *out, sl_bytes text, sl_byte_test *is_plain) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (is_plain != NULL && is_plain(byte))
            sl_buffer_add_char(out, text.data[i]);
        else
            sl_buffer_add(out, (sl_bytes){(char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3});
    }
}
