/* `spanline tail` is a worker with one connector, a sink that prints, and its state in memory. */
#include <unistd.h>

#include "cli/app/print_sink.h"
#include "cli/app/serve.h"
#include "cli/commands/commands.h"
#include "engine/sink/host.h"
#include "spanner/stream/source.h"

/* The text is passed on, for the source and the sink to check. */
typedef struct tail_flags {
    const char *start, *end, *endpoint, *ca_file, *credentials, *role, *priority;
    const char *client_certificate, *client_key, *google_auth, *replicas, *exclude_replicas;
    const char *tables, *exclude_tables, *operations;
    int32_t output, log_level;
} tail_flags;

#define PASSED_ON(flag, member, text)                                                              \
    {.name = (flag), .offset = offsetof(tail_flags, member), .help = (text)}

static const sl_option tail_options[] = {
    {.name = "start",
     .fallback = "now",
     .offset = offsetof(tail_flags, start),
     .help = "\"now\", \"earliest\" or a time such as 2026-01-02T03:04:05Z."},
    PASSED_ON("end", end, "Exit after this commit time."),
    PASSED_ON("tables", tables,
              "Only these tables, with commas between them. * stands for any text."),
    PASSED_ON("exclude-tables", exclude_tables, "Not these tables."),
    PASSED_ON("operations", operations, "Only these of INSERT, UPDATE and DELETE."),
    {.name = "output",
     .type = SL_OPTION_CHOICE,
     .choices = sl_print_sink_outputs,
     .offset = offsetof(tail_flags, output),
     .help = "Mod records as JSON lines, or lines for people. By default text on a terminal."},
    PASSED_ON("endpoint", endpoint,
              "host:port, reached over TLS. SPANNER_EMULATOR_HOST takes its place."),
    PASSED_ON("ca-file", ca_file, "PEM certificates to trust in place of the system's."),
    PASSED_ON("client-certificate", client_certificate, "A PEM certificate to show the server."),
    PASSED_ON("client-key", client_key, "That certificate's private key."),
    PASSED_ON("google-auth", google_auth, "false for a server that takes no Google tokens."),
    PASSED_ON("credentials", credentials,
              "A Google credentials file. By default, Application Default Credentials."),
    PASSED_ON("role", role, "The database role to read as."),
    PASSED_ON("replicas", replicas, "The replicas to read from, with commas between them."),
    PASSED_ON("exclude-replicas", exclude_replicas, "Or the replicas not to read from."),
    PASSED_ON("priority", priority, "low, medium or high."),
    {.name = "log-level",
     .type = SL_OPTION_CHOICE,
     .choices = sl_log_level_names,
     .offset = offsetof(tail_flags, log_level),
     .help = "By default info on a terminal, and otherwise warn."},
};

static void describe(sl_config_spec *spec, const tail_flags *flags, sl_strings operands) {
    sl_settings_set(&spec->worker, "state_dir", "unused");
    sl_settings_set(&spec->worker, "listen", "");
    sl_settings_set(&spec->worker, "memory", "16MiB");
    sl_settings_set(&spec->worker, "shutdown_timeout", "2s");

    sl_connector_spec *connector = SL_PUSH(&spec->connectors);
    *connector = (sl_connector_spec){0};
    sl_settings_set(&connector->own, "name", "tail");

    sl_settings *source = &connector->source;
    sl_settings_set(source, "type", sl_change_stream_source.name);
    sl_settings_set(source, "database", operands.items[0]);
    sl_settings_set(source, "stream", operands.items[1]);
    sl_settings_set(source, "start", flags->start);
    sl_settings_set(source, "end", flags->end);
    sl_settings_set(source, "endpoint", flags->endpoint);
    sl_settings_set(source, "ca_file", flags->ca_file);
    sl_settings_set(source, "client_certificate", flags->client_certificate);
    sl_settings_set(source, "client_key", flags->client_key);
    sl_settings_set(source, "google_auth", flags->google_auth);
    sl_settings_set(source, "credentials", flags->credentials);
    sl_settings_set(source, "role", flags->role);
    sl_settings_set(source, "replicas", flags->replicas);
    sl_settings_set(source, "exclude_replicas", flags->exclude_replicas);
    sl_settings_set(source, "priority", flags->priority);

    int32_t by_default = isatty(STDOUT_FILENO) ? SL_PRINT_TEXT : SL_PRINT_JSON;
    sl_settings *sink = SL_PUSH(&connector->sinks);
    *sink = (sl_settings){0};
    sl_settings_set(sink, "name", "stdout");
    sl_settings_set(sink, "type", SL_PRINT_SINK_TYPE);
    sl_settings_set(sink, "encoding", "json");
    sl_settings_set(sink, "output",
                    sl_print_sink_outputs[flags->output >= 0 ? flags->output : by_default]);
    sl_settings_set(sink, "tables", flags->tables);
    sl_settings_set(sink, "exclude_tables", flags->exclude_tables);
    sl_settings_set(sink, "operations", flags->operations);
}

static int tail(const void *untyped, sl_strings operands) {
    const tail_flags *flags = untyped;
    sl_process_prepare();
    sl_log_level by_default = isatty(STDERR_FILENO) ? SL_LOG_INFO : SL_LOG_WARN;
    sl_log_configure(flags->log_level >= 0 ? flags->log_level : by_default, SL_LOG_TEXT);

    SL_AUTO(sl_app_close) sl_app app = {0};
    describe(&app.spec, flags, operands);
    app.config.plugins.host = &sl_host_table;
    sl_plugins_add_built_in(&app.config.plugins, sl_print_sink_entry);
    sl_error err;
    if (sl_app_make_config(&app, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    /* On a terminal the changes themselves are the progress. */
    return sl_serve(&app, !isatty(STDOUT_FILENO));
}

const sl_command sl_tail_command = {
    .name = "tail",
    .operands = "DATABASE STREAM",
    .summary = "Print changes as they happen",
    .description = "Prints a change stream, each row's changes in order. It needs no configuration "
                   "and keeps no\nstate. DATABASE is projects/P/instances/I/databases/D.",
    SL_FLAGS(tail_options, tail_flags),
    .run = tail,
    .checks_own_output = true,
};
