#include "base/json/document.h"
#include "cli/app/stored_state.h"
#include "cli/commands/commands.h"

static int report(sl_status status, const char *name, const sl_error *err) {
    return status == SL_OK
               ? SL_EXIT_DONE
               : sl_complain(SL_EXIT_FAILED, "connector \"%s\": %s", name, err->message);
}

static int run_export(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    sl_error err;
    return report(sl_stored_state_export(&app, operands.items[1], &err), operands.items[1], &err);
}

static int run_import(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    json_auto_t *export = NULL;
    sl_error err;
    if (sl_stored_state_read(operands.items[1], &export, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    return report(sl_stored_state_import(&app, export, &err), sl_member_text(export, "name"), &err);
}

static int run_accept_loss(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (!sl_is_clustered(&app.config.worker))
        return sl_complain(
            SL_EXIT_USAGE,
            "%s has no worker.cluster. A lone worker starts anew with a new state_dir",
            operands.items[0]);
    sl_error err;
    if (sl_stored_state_accept_loss(&app, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    return SL_EXIT_DONE;
}

static const sl_command accept_loss_command = {
    .name = "accept-loss",
    .operands = "FILE",
    .summary = "Let a cluster start after one of its topics was deleted",
    .description =
        "Lets the cluster that FILE configures start with what its topics still hold. A connector "
        "whose\nposition was lost begins at its start again, which may skip or repeat changes. "
        "Stop all workers\nfirst.",
    .run = run_accept_loss,
};

static const sl_command export_command = {
    .name = "export",
    .operands = "FILE NAME",
    .summary = "Print a connector's config and position",
    .description = "Prints a connector of the worker or cluster that FILE configures, with its "
                   "position, as JSON.\n"
                   "In a cluster it must be stopped; a lone worker must not be running. It stays "
                   "stopped there.",
    .run = run_export,
};

static const sl_command import_command = {
    .name = "import",
    .operands = "FILE FILE",
    .summary = "Take in an exported connector, and let it run",
    .description =
        "Gives the worker or cluster that the first FILE configures the connector in the second, "
        "or in\n"
        "standard input for -. One of that name keeps its config and gets the position. A lone\n"
        "worker must not be running; a cluster may be.",
    .run = run_import,
};

const sl_command sl_state_command = {
    .name = "state",
    .operands = "COMMAND",
    .summary = "Move a connector with its position, or accept lost state",
    .description = "Moves a connector with its position, so that it loses and repeats nothing, "
                   "or\nlets a cluster go on after it has lost a topic.",
    .subcommands =
        (const sl_command *const[]){&export_command, &import_command, &accept_loss_command, NULL},
};
