#include <malloc.h>
#include <stdio.h>

#include "base/os/thread.h"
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

/* An operator may have chosen a value already, with glibc's own variable. */
static void set_unless_given(int parameter, int value, const char *variable) {
    if (getenv(variable) == NULL)
        mallopt(parameter, value);
}

static void tune_malloc(void) {
    enum { KEPT_BYTES = 64 << 20 };
    /* librdkafka allocates each header of each message, and frees thousands at once. glibc's fast
     * bins make that slower, since they are merged again and again. */
    mallopt(M_MXFAST, 0);
    /* Each restart of a task brings new threads. They would spread over eight arenas for each core,
     * and each arena keeps what was freed in it. */
    set_unless_given(M_ARENA_MAX, (int)sl_available_cores(), "MALLOC_ARENA_MAX");
    /* Fresh pages cost more than all the work on a large value. So blocks that can hold Spanner's
     * largest come from an arena, which keeps up to KEPT_BYTES free for the next. */
    set_unless_given(M_MMAP_THRESHOLD, SL_LARGEST_REUSED_BYTES, "MALLOC_MMAP_THRESHOLD_");
    set_unless_given(M_TRIM_THRESHOLD, KEPT_BYTES, "MALLOC_TRIM_THRESHOLD_");
}

int main(int argc, char **argv) {
    tune_malloc();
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
