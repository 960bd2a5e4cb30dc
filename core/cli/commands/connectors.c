/* `spanline connectors`, and its subcommands that only look. */
#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"

static const sl_option options[] = {SL_ADMIN_CLIENT_OPTIONS};

static int list(const void *flags, sl_strings operands) {
    (void)operands;
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(flags);
    json_auto_t *status = sl_admin_client_status(&client);
    const json_t *shown = client.prints_json ? json_object_get(status, "connectors") : status;
    return sl_output_reply(&client, shown, sl_view_list);
}

/* They are read from the store, which may be what has failed. The status is then shown without. */
static void add_backfilled_tables(sl_admin_client *client, json_t *status) {
    json_t *backfill = json_object_get(status, "backfill");
    if (!json_is_object(backfill))
        return;
    json_auto_t *report = sl_admin_client_call(client, "GET", "/spanline/connectors/{}/backfill",
                                               sl_member_text(status, "name"), NULL);
    if (report != NULL)
        json_object_set(backfill, "sinks", json_object_get(report, "sinks"));
}

static int show_status(const void *flags, sl_strings operands) {
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(flags);
    json_auto_t *status = sl_admin_client_connector_status(&client, operands.items[0]);
    add_backfilled_tables(&client, status);
    return sl_output_reply(&client, status, sl_view_connector);
}

static const sl_command list_command = {
    .name = "list",
    .operands = "",
    .summary = "Show a line for each connector",
    .description = "Shows each connector's activity, rate and lag, how long until its position is "
                   "past retention,\nand what is wrong with it. The worst come first.",
    SL_FLAGS(options, sl_admin_client_flags),
    .run = list,
};

static const sl_command status_command = {
    .name = "status",
    .operands = "CONNECTOR",
    .summary = "Show one connector, with its sinks and slowest partitions",
    .description = "Shows a connector's activity and its cause, watermark, sinks and slowest "
                   "partitions, and how far\nits latest snapshot or backfill is.",
    SL_FLAGS(options, sl_admin_client_flags),
    .run = show_status,
};

const sl_command sl_connectors_command = {
    .name = "connectors",
    .operands = "COMMAND",
    .summary = "List, change, pause, rewind or backfill a running worker's connectors",
    .description = "Administers a running worker through its admin API. If that needs credentials, "
                   "set\nSPANLINE_TOKEN, or SPANLINE_USER and SPANLINE_PASSWORD.",
    .subcommands =
        (const sl_command *const[]){&list_command, &status_command, &sl_apply_command,
                                    &sl_pause_command, &sl_resume_command, &sl_stop_command,
                                    &sl_restart_command, &sl_delete_command, &sl_offsets_command,
                                    &sl_rewind_command, &sl_backfill_command, NULL},
};
