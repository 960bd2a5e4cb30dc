#include <malloc.h>
#include <stdio.h>

#include "cli/commands/commands.h"

static const sl_command *const commands[] = {
    &sl_run_command,          &sl_check_command,       &sl_verify_command,
    &sl_tail_command,         &sl_cat_command,         &sl_schema_command,
    &sl_connectors_command,   &sl_top_command,         &sl_replay_command,
    &sl_dead_letters_command, &sl_state_command,       &sl_migrate_command,
    &sl_plugins_command,      &sl_plugin_test_command, &sl_settings_command,
    &sl_complete_command,     &sl_manual_command,      NULL,
};

const sl_command sl_program = {
    .name = "spanline",
    .summary = "move a Cloud Spanner database's changes to files, Kafka, Pub/Sub and BigQuery",
    .description =
        "spanline moves every change in a Cloud Spanner database to its sinks, in order per row.",
    .subcommands = commands,
};

int main(int argc, char **argv) {
    /* librdkafka allocates each header of each message, and frees thousands at once. glibc's fast
     * bins make that slower, since they are merged again and again. */
    mallopt(M_MXFAST, 0);
    if (argc > 1 && strcmp(argv[1], "--version") == 0) {
        printf("spanline %s (sink ABI %u)\n", SL_VERSION, SL_SINK_ABI_MAJOR);
        return sl_finish_output(SL_EXIT_DONE);
    }
    /* "help WORD..." is "WORD... --help". */
    if (argc > 1 && strcmp(argv[1], "help") == 0) {
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
        argv[argc - 1] = "--help";
    }
    return sl_command_main(&sl_program, sl_program.name, argc - 1, argv + 1);
}
