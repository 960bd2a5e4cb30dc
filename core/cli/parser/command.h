/* What the subcommands share. Thread: main. */
#pragma once

#include "base/options/option.h"
#include "base/options/policy.h"
#include "config/config.h"

enum { SL_EXIT_DONE = 0, SL_EXIT_FAILED = 1, SL_EXIT_USAGE = 2 };

typedef struct sl_command {
    const char *name, *summary, *description;
    /* As the usage line shows them. Completion knows FILE, CONNECTOR and one|other. */
    const char *operands;
    size_t min_operands, max_operands;
    sl_option_table flags; /* Each is given as --name VALUE, or --name alone for a BOOL. */
    size_t flags_size;
    /* Gives the exit status. */
    int (*run)(const void *flags, sl_strings operands);
    /* In place of flags and `run`: the first argument chooses one of these. Ends with NULL. */
    const struct sl_command *const *subcommands;
    bool is_hidden; /* For the build and for shells, so no list shows it. */
} sl_command;

/* The root, whose subcommands are the program's commands. */
extern const sl_command sl_program;

extern const sl_command sl_connectors_command, sl_top_command, sl_complete_command,
    sl_manual_command;
extern const sl_command sl_run_command, sl_check_command, sl_tail_command, sl_cat_command,
    sl_schema_command, sl_dead_letters_command, sl_plugins_command, sl_settings_command;
extern const sl_command sl_plugin_test_command, sl_state_command;
extern const sl_command sl_replay_command, sl_migrate_command;

/* The sources that this program has. Ends with NULL. */
extern const sl_source_type *const sl_source_types[];

/* Each gives NULL if the command has none of that name. */
const sl_command *sl_command_subcommand(const sl_command *command, const char *name);
const sl_option *sl_command_flag(const sl_command *command, const char *name);

/* Parses the arguments that follow `path`, the words that chose the command, and runs it or prints
 * its help. */
int sl_command_main(const sl_command *command, const char *path, int count, char **arguments);

/* Reads a configuration file into a zeroed spec, and checks it into {.source_types =
 * sl_source_types}. The caller frees both, on failure too. */
SL_MUST_USE sl_status sl_read_config(const char *path, sl_config_spec *spec, sl_config *config,
                                     sl_error *err);
/* The same, for a caller with no use for the spec. */
SL_MUST_USE sl_status sl_load_config(const char *path, sl_config *config, sl_error *err);
/* What that worker's connectors may reach if they were made through the API. Its own files, and its
 * configuration at `path`, are out of reach even under allowed_paths. Owns: the result borrows from
 * the zeroed list, which the caller frees. */
sl_policy sl_api_policy(const sl_worker_config *worker, const char *path,
                        sl_string_list *private_paths);

/* Starts and stops what sources and sinks need of the process: gRPC, and Google tokens. */
void sl_services_start(void);
void sl_services_stop(void);

/* Prints "spanline: " and the message on standard error, and gives `exit_status`. */
int sl_complain(int exit_status, const char *format, ...) SL_PRINTF(2, 3);
/* Flushes standard output. Gives `exit_status`, or SL_EXIT_FAILED if the output was not written. */
int sl_finish_output(int exit_status);
