/* Runs the conformance suite on a plugin, and prints a line for each check. Thread: the only one.
 */
#pragma once

#include "spanline/sink.h"

typedef struct sl_test_plugin_flags {
    sl_strings only;
    int64_t seed, crashes, timeout_ms;
    bool keep;
} sl_test_plugin_flags;

/* `operands` are the plugin's file and its settings. Gives the exit status. */
int sl_test_plugin(const sl_test_plugin_flags *flags, sl_strings operands);
