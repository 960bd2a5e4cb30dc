#include "cli/commands/commands.h"
#include "encode/avro_reader/container.h"

static int cat(const void *flags, sl_strings files) {
    (void)flags;
    int exit_status = SL_EXIT_DONE;
    for (size_t i = 0; i < files.count && !ferror(stdout); i++) {
        sl_error err;
        if (sl_avro_file_print(files.items[i], stdout, &err) != SL_OK)
            exit_status = sl_complain(SL_EXIT_FAILED, "%s", err.message);
    }
    return exit_status;
}

const sl_command sl_cat_command = {
    .name = "cat",
    .operands = "FILE...",
    .summary = "Print Avro files as JSON lines",
    .description =
        "Prints each record of the Avro files as one line of JSON. - is standard input.\n"
        "A damaged file is printed up to the damage, and the exit status is then 1.",
    .run = cat,
    .checks_own_output = true,
};
