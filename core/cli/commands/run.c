#include "cli/app/serve.h"
#include "cli/commands/commands.h"

typedef struct run_flags {
    int32_t log_level, log_format;
} run_flags;

static const sl_option run_options[] = {
    {.name = "log-level",
     .type = SL_OPTION_CHOICE,
     .choices = sl_log_level_names,
     .offset = offsetof(run_flags, log_level),
     .help = "In place of worker.log_level."},
    {.name = "log-format",
     .type = SL_OPTION_CHOICE,
     .choices = sl_log_format_names,
     .offset = offsetof(run_flags, log_format),
     .help = "In place of worker.log_format."},
};

static int run(const void *untyped, sl_strings operands) {
    const run_flags *flags = untyped;
    sl_process_prepare();
    SL_AUTO(sl_app_close) sl_app app = {0};
    sl_error err;
    sl_status status = sl_app_read(&app, operands.items[0], &err);
    const sl_worker_config *worker = &app.config.worker;
    int32_t format = flags->log_format >= 0 ? flags->log_format : worker->log_format;
    sl_log_configure(flags->log_level >= 0 ? flags->log_level
                                           : SL_MAX(worker->log_level, SL_LOG_ERROR),
                     (sl_log_format)format);
    if (status != SL_OK && format != SL_LOG_JSON)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (status != SL_OK) {
        sl_log(NULL, SL_LOG_ERROR, "%s", err.message);
        return SL_EXIT_USAGE;
    }

    if (app.config.connectors.count == 0 && worker->listen != NULL && *worker->listen == '\0')
        sl_log(NULL, SL_LOG_WARN,
               "%s has no connectors and turns the admin API off, so none can be added",
               operands.items[0]);
    return sl_serve(&app, true);
}

const sl_command sl_run_command = {
    .name = "run",
    .operands = "FILE",
    .summary = "Run a worker",
    .description =
        "Runs the connectors of a configuration file, and the admin API, until SIGTERM or SIGINT; "
        "then\ncommits and closes its files. SIGHUP reloads the file's connectors. It exits by "
        "itself once\nevery connector has reached its end or has failed, unless worker.listen "
        "names an address and\nthe file has one with no end. The exit status is 1 if any failed.",
    SL_FLAGS(run_options, run_flags),
    .run = run,
};
