#include "cli/app/find_connector.h"
#include "cli/app/print_schemas.h"
#include "cli/commands/commands.h"

static const sl_option schema_options[] = {
    {.name = "connector",
     .offset = offsetof(sl_schema_flags, connector),
     .help = "Only this connector's."},
    {.name = "sink", .offset = offsetof(sl_schema_flags, sink), .help = "Only this sink's."},
    {.name = "labels",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(sl_schema_flags, labels),
     .help = "Wrap each schema in an object with its connector, sink, table and fingerprint."},
    {.name = "fingerprint",
     .offset = offsetof(sl_schema_flags, fingerprint),
     .help = "Print the schema that was sent with this fingerprint, of 16 hex digits. Needs no "
             "connection."},
};

static int schema(const void *untyped, sl_strings operands) {
    const sl_schema_flags *flags = untyped;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (flags->fingerprint != NULL)
        return sl_print_schemas_sent(&app.config, flags->fingerprint);
    sl_error err;
    if (sl_find_connector_and_add(&app, flags->connector, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    return sl_print_schemas_current(&app.config, flags,
                                    operands.count > 1 ? operands.items[1] : "*");
}

const sl_command sl_schema_command = {
    .name = "schema",
    .operands = "FILE [TABLE]",
    .summary = "Print the Avro schemas that a configuration gives",
    .description =
        "Prints the schemas that FILE's sinks would give for the tables as they are now, "
        "each once, on a\nline of its own. It writes nothing.",
    SL_FLAGS(schema_options, sl_schema_flags),
    .run = schema,
};
