#include "base/text/shell_word.h"

#include "base/bytes.h"

char *sl_shell_word(const char *text) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@+";
    if (*text != '\0' && text[strspn(text, plain)] == '\0')
        return sl_strdup(text);
    sl_buffer word = {0};
    sl_buffer_add_char(&word, '\'');
    for (const char *c = text; *c != '\0'; c++)
        sl_buffer_add(&word, *c == '\'' ? SL_LITERAL("'\\''") : (sl_bytes){c, 1});
    sl_buffer_add_char(&word, '\'');
    return sl_buffer_text(&word);
}
