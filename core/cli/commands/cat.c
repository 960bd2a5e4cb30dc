#include <unistd.h>

#include "cli/commands/commands.h"
#include "encode/avro_reader/file.h"

static int cat(const void *flags, sl_strings files) {
    (void)flags;
    /* With stdio's own 4 KiB, the writes would take a third of the time. */
    static char output[64 << 10];
    if (!isatty(STDOUT_FILENO))
        (void)setvbuf(stdout, output, _IOFBF, sizeof output);
    int exit_status = SL_EXIT_DONE;
    for (size_t i = 0; i < files.count && !ferror(stdout); i++) {
        sl_error err;
        if (sl_print_record_file(files.items[i], stdout, &err) != SL_OK)
            exit_status = sl_complain(SL_EXIT_FAILED, "%s", err.message);
    }
    return exit_status;
}

const sl_command sl_cat_command = {
    .name = "cat",
    .operands = "FILE...",
    .summary = "Print Avro or Parquet files as JSON lines",
    .description = "Prints each record of the files as one line of JSON. - is standard input.\n"
                   "It takes any Avro file, and the Parquet files that spanline wrote.\n"
                   "A damaged file is printed up to the damage, and the exit status is then 1.",
    .run = cat,
    .checks_own_output = true,
};
