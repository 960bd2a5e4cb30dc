/* Prints option tables on standard output. Thread: main. */
#pragma once

#include "base/options/option.h"

/* For a terminal, with `prefix` before each name. */
void sl_option_help_print(sl_option_table table, const char *prefix);
/* As a section of Markdown, headed by the kind of block and its name, which may be empty. */
void sl_option_help_print_markdown(const char *kind, const char *name, const char *summary,
                                   sl_option_table table);
/* Such as "(duration, 1s to 5m; default 10s)". Owns: the caller. */
char *sl_option_help_note(const sl_option *option);
