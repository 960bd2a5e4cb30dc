/* `spanline connectors`, and its subcommands that only look. */
#include "cli/commands/connectors.h"

#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"

static const sl_option options[] = {SL_REMOTE_OPTIONS};

static int list(const void *given, sl_strings operands) {
    (void)operands;
    const sl_remote_flags *flags = given;
    SL_AUTO(sl_remote_close) sl_remote remote = {0};
    json_auto_t *status = sl_remote_open(&remote, flags) ? sl_remote_status(&remote) : NULL;
    if (status == NULL)
        return sl_remote_complain(&remote);
    SL_AUTO(sl_page_free) sl_page page = sl_output_page();
    if (flags->json)
        sl_print_json(json_object_get(status, "connectors"));
    else
        sl_view_list(&page, status);
    sl_print_page(&page);
    return sl_finish_output(SL_EXIT_DONE);
}

static int show_status(const void *given, sl_strings operands) {
    const sl_remote_flags *flags = given;
    SL_AUTO(sl_remote_close) sl_remote remote = {0};
    json_auto_t *detail =
        sl_remote_open(&remote, flags) ? sl_remote_detail(&remote, operands.items[0]) : NULL;
    if (detail == NULL)
        return sl_remote_complain(&remote);
    SL_AUTO(sl_page_free) sl_page page = sl_output_page();
    if (flags->json)
        sl_print_json(detail);
    else
        sl_view_detail(&page, detail);
    sl_print_page(&page);
    return sl_finish_output(SL_EXIT_DONE);
}

const sl_command sl_list_command = {
    .name = "list",
    .operands = "",
    .summary = "Show a line for each connector",
    .description = "Shows each connector's activity, rate and lag, how long until its position is "
                   "past retention,\nand what holds it if it is stuck.",
    .flags = SL_OPTION_TABLE(options),
    .flags_size = sizeof(sl_remote_flags),
    .run = list,
};

const sl_command sl_status_command = {
    .name = "status",
    .operands = "CONNECTOR",
    .summary = "Show one connector, with its sinks and slowest partitions",
    .description = "Shows a connector's activity, error, watermark, sinks and slowest partitions.",
    .min_operands = 1,
    .max_operands = 1,
    .flags = SL_OPTION_TABLE(options),
    .flags_size = sizeof(sl_remote_flags),
    .run = show_status,
};

const sl_command sl_connectors_command = {
    .name = "connectors",
    .operands = "COMMAND",
    .summary = "List, change, pause, rewind or delete a running worker's connectors",
    .description = "Administers a running worker through its admin API. If that needs credentials, "
                   "set\nSPANLINE_TOKEN, or SPANLINE_USER and SPANLINE_PASSWORD.",
    .subcommands =
        (const sl_command *const[]){&sl_list_command, &sl_status_command, &sl_apply_command,
                                    &sl_pause_command, &sl_resume_command, &sl_stop_command,
                                    &sl_restart_command, &sl_delete_command, &sl_offsets_command,
                                    &sl_rewind_command, NULL},
};
