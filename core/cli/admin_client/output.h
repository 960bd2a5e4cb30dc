/* Standard output, for people or for scripts. sl_finish_output reports failed writes.
 * Thread: main. */
#pragma once

#include <jansson.h>

#include "cli/terminal/text_table.h"

/* Whether it is a terminal that takes escape sequences. */
bool sl_output_is_screen(void);
/* An empty page, with colour on a screen unless NO_COLOR is set. Owns: the caller. */
sl_page sl_output_page(void);

void sl_print_page(const sl_page *page);
/* As one printable line. */
void sl_print_sentence(const char *text);
/* On one line, in ASCII. */
void sl_print_json(const json_t *value);
