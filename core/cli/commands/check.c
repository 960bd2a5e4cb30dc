#include "cli/app/check_config.h"
#include "cli/commands/commands.h"

static int check(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (sl_check_config(&app) > 0)
        return sl_complain(SL_EXIT_FAILED, "%s would not run; see the lines marked FAILED",
                           operands.items[0]);
    return SL_EXIT_DONE;
}

const sl_command sl_check_command = {
    .name = "check",
    .operands = "FILE",
    .summary = "Try a configuration, and write nothing",
    .description =
        "Tries the configuration, the stored state, each stream and its start time, and "
        "every sink.\nIt writes nothing, and can be run beside the worker that uses FILE.",
    .run = check,
};
