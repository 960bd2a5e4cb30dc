#include "cli/app/test_plugin.h"
#include "cli/commands/commands.h"
#include "conformance/suite.h"

_Static_assert(SL_SUITE_MAX_CRASHES == 200, "it is the max of --crashes");

static const sl_option test_options[] = {
    {.name = "only",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_test_plugin_flags, only),
     .help = "The checks to run after abi, options and settings. All of them unless set."},
    {.name = "seed",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(sl_test_plugin_flags, seed),
     .min = "1",
     .help = "Decides the batches and the kills. A new one unless set."},
    {.name = "crashes",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(sl_test_plugin_flags, crashes),
     .fallback = "14",
     .min = "1",
     .max = "200",
     .help = "How often the check of the guarantee kills the sink."},
    {.name = "timeout",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(sl_test_plugin_flags, timeout_ms),
     .fallback = "1m",
     .min = "1s",
     .help = "A call that takes longer counts as hung."},
    {.name = "keep",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(sl_test_plugin_flags, keep),
     .help = "Leave the temporary directory, and say where it is."},
};

static int run(const void *flags, sl_strings operands) {
    return sl_test_plugin(flags, operands);
}

const sl_command sl_plugin_test_command = {
    .name = "plugin-test",
    .operands = "FILE.so [K=V...]",
    .summary = "Check that a sink plugin keeps the rules and its guarantee",
    .description =
        "Drives a sink plugin as a worker would, with made-up records, failures and kills, and\n"
        "prints a line for each check. Each K=V sets one of the plugin's options, or format or\n"
        "encoding. In a value, {dir} is a new temporary directory; a required path is put in one\n"
        "unless it is set.\n\n"
        "The sink really writes, and nothing is removed from a server afterwards: use one for\n"
        "tests. The exit status is 1 if a check failed.",
    SL_FLAGS(test_options, sl_test_plugin_flags),
    .run = run,
};
