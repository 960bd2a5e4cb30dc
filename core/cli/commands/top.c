/* `spanline top`. */
#include "cli/admin_client/live_view.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"

typedef struct top_flags {
    sl_admin_client_flags client;
    int64_t interval_ms;
} top_flags;

static const sl_option top_options[] = {
    {.name = "interval",
     .type = SL_OPTION_DURATION,
     .fallback = "1s",
     .min = "100ms",
     .max = "1h",
     .offset = offsetof(top_flags, interval_ms),
     .help = "The time between updates."},
    SL_ADMIN_CLIENT_OPTIONS,
};

static int top(const void *given, sl_strings operands) {
    (void)operands;
    const top_flags *flags = given;
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(&flags->client);
    if (client.is_valid && !flags->client.json && sl_output_is_screen())
        return sl_live_view_run(&client, flags->interval_ms);
    json_auto_t *status = sl_admin_client_status(&client);
    if (status == NULL)
        return sl_admin_client_complain(&client);
    sl_output_reply(status, flags->client.json, sl_view_top);
    return SL_EXIT_DONE;
}

const sl_command sl_top_command = {
    .name = "top",
    .operands = "",
    .summary = "Watch a running worker's connectors",
    .description =
        "Shows each connector's activity, rate, lag, retention left, sinks and slowest partitions, "
        "and\nwhat holds it if it is stuck. The arrow and page keys scroll, and q quits. Into a "
        "pipe or a file,\nor with --json, it prints once. Credentials are as for spanline "
        "connectors.",
    SL_FLAGS(top_options, top_flags),
    .run = top,
};
