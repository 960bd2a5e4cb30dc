#include "cli/admin_client/output.h"

#include <unistd.h>

bool sl_output_is_screen(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

sl_page sl_output_page(void) {
    const char *no_colour = getenv("NO_COLOR");
    return (sl_page){.has_colour =
                         sl_output_is_screen() && (no_colour == NULL || *no_colour == '\0')};
}

void sl_print_page(const sl_page *page) {
    sl_bytes text = sl_buffer_bytes(&page->text);
    fwrite(text.data, 1, text.size, stdout);
    /* A wait or a complaint may follow. */
    fflush(stdout);
}

void sl_print_sentence(const char *text) {
    SL_AUTO(sl_page_free) sl_page page = {0};
    sl_page_add_paragraph(&page, SL_PLAIN, text);
    sl_print_page(&page);
}

void sl_print_json(const json_t *value) {
    json_dumpf(value, stdout,
               JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}
