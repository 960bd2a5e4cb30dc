/* The sink behind `spanline tail`: it prints JSON-encoded mods on standard output, as they are or
 * as lines for people. It is built in, but uses only what any plugin has. */
#pragma once

#include "spanline/sink.h"

#define SL_PRINT_SINK_TYPE "print"

enum { SL_PRINT_JSON, SL_PRINT_TEXT };
/* The choices of its option `output`. */
extern const char *const sl_print_sink_outputs[];

const sl_sink_plugin *sl_print_sink_entry(const sl_host *host);
