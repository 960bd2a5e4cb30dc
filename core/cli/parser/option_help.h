/* Prints option tables on standard output. Thread: main. */
#pragma once

#include "base/options/option.h"

/* For a terminal, with `prefix` before each name. */
void sl_print_options(sl_option_table table, const char *prefix);
/* Such as "duration, 1s to 5m". Owns: the caller. */
char *sl_describe_values(const sl_option *option);
