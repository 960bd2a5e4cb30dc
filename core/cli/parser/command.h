/* A command's declaration, and the parser that takes a command line to it. Thread: main. */
#pragma once

#include "base/options/option.h"
#include "cli/app/process.h"

typedef struct sl_command {
    const char *name, *summary, *description;
    /* As the usage line shows them, which also says how many there are: [THIS] is optional, and
     * THIS... may repeat. Completion knows FILE, CONNECTOR and one|other. */
    const char *operands;
    sl_option_table flags; /* Each is given as --name VALUE, or --name alone for a BOOL. */
    size_t flags_size;
    /* Gives the exit status. If standard output could not be written, the parser then fails the
     * command, unless it `checks_own_output`. */
    int (*run)(const void *flags, sl_strings operands);
    bool checks_own_output;
    /* In place of flags and `run`: the first argument chooses one of these. Ends with NULL. */
    const struct sl_command *const *subcommands;
    bool is_hidden; /* For the build and for shells, so no list shows it. */
} sl_command;

/* In a command's initialiser: its array of options, and the struct that they fill. */
#define SL_FLAGS(options, type) .flags = SL_OPTION_TABLE(options), .flags_size = sizeof(type)

/* NULL if the command has none of that name. */
const sl_command *sl_command_subcommand(const sl_command *command, const char *name);

/* Parses the arguments that follow `path`, the words that chose the command, and runs it or prints
 * its help. */
int sl_command_main(const sl_command *command, const char *path, int count, char **arguments);

/* Gives the most operands that the command takes, and the least. */
size_t sl_command_max_operands(const sl_command *command, size_t *min);
