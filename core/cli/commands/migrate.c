#include "cli/commands/commands.h"
#include "cli/migrate/migration.h"

static const sl_option migrate_options[] = {
    {.name = "url",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_migrate_flags, url),
     .help = "Kafka Connect's REST API. CONNECT_USER and CONNECT_PASSWORD give an account there."},
    {.name = "ca-file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(sl_migrate_flags, ca_file),
     .help = "The authorities to trust for https, in place of the system's."},
    {.name = "start",
     .offset = offsetof(sl_migrate_flags, start),
     .help = "Begin at this time, or \"earliest\", and read neither the offsets nor Spanner."},
};

static int migrate(const void *flags, sl_strings operands) {
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    sl_log_configure(SL_LOG_WARN, SL_LOG_TEXT);
    return sl_migration_print(&app, flags, operands);
}

static const sl_command debezium_command = {
    .name = "debezium",
    .operands = "FILE NAME [K=V...]",
    .summary = "Print the connector that takes over from Debezium's",
    .description =
        "Reads the Debezium Spanner connector NAME from Kafka Connect, and prints one for the "
        "worker that FILE\nconfigures: the same topics and records, from a time that leaves no "
        "gap. It changes nothing.\nK=V sets one of Debezium's properties first. K= removes it, and "
        "there * stands for any text.",
    SL_FLAGS(migrate_options, sl_migrate_flags),
    .run = migrate,
};

const sl_command sl_migrate_command = {
    .name = "migrate",
    .operands = "COMMAND",
    .summary = "Take over from another program without a gap",
    .description = "Prints a connector that goes on where another program has stopped.",
    .subcommands = (const sl_command *const[]){&debezium_command, NULL},
};
