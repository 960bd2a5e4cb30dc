/* `spanline connectors offsets` and `rewind`. */
#include "base/text/shell_word.h"
#include "base/text/time_input.h"
#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"

/* The worker checks the state too, but its refusal speaks of routes rather than commands. */
static int move_position(const sl_admin_client_flags *flags, const char *connector,
                         const char *method, const char *route, const json_t *body) {
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(flags);
    json_auto_t *status = sl_admin_client_connector_status(&client, connector);
    if (status == NULL)
        return sl_admin_client_complain(&client);
    SL_AUTO_FREE char *word = sl_shell_word(connector);
    if (!sl_member_is(status, "state", "STOPPED"))
        return sl_complain(SL_EXIT_USAGE,
                           "only a stopped connector's position can change, and %s is %s; first "
                           "run `spanline connectors stop %s`",
                           connector, sl_member_text(status, "activity"), word);

    json_auto_t *reply = sl_admin_client_call(&client, method, route, connector, body);
    if (reply == NULL)
        return sl_admin_client_complain(&client);
    if (flags->json) {
        sl_output_json(reply);
    } else {
        sl_print_line("%s", sl_member_text(reply, "message"));
        sl_print_line("%s stays stopped until `spanline connectors resume %s`", connector, word);
    }
    return SL_EXIT_DONE;
}

typedef struct offsets_flags {
    sl_admin_client_flags client;
    bool reset;
} offsets_flags;

static const sl_option offsets_options[] = {
    {.name = "reset",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(offsets_flags, reset),
     .help = "Forget a stopped connector's position, so that it next begins at its start."},
    SL_ADMIN_CLIENT_OPTIONS,
};

static int offsets(const void *given, sl_strings operands) {
    static const char route[] = "/connectors/{}/offsets";
    const offsets_flags *flags = given;
    const char *connector = operands.items[0];
    if (flags->reset)
        return move_position(&flags->client, connector, "DELETE", route, NULL);

    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(&flags->client);
    json_auto_t *reply = sl_admin_client_call(&client, "GET", route, connector, NULL);
    return sl_output_reply(&client, reply, sl_view_offsets);
}

typedef struct rewind_flags {
    sl_admin_client_flags client;
    const char *to;
    bool skip;
} rewind_flags;

static const sl_option rewind_options[] = {
    {.name = "to",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(rewind_flags, to),
     .help = "The commit time to go on from: an RFC 3339 time, now, or earliest for the oldest "
             "that is retained."},
    {.name = "skip",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(rewind_flags, skip),
     .help = "Allow a time after the watermark. The changes in between are never delivered."},
    SL_ADMIN_CLIENT_OPTIONS,
};

static int rewind_connector(const void *given, sl_strings operands) {
    const rewind_flags *flags = given;
    sl_time time;
    sl_error err;
    if (!sl_time_input_is(flags->to, "now") && !sl_time_input_is(flags->to, "earliest") &&
        sl_time_input_read(flags->to, "now, earliest, or ", &time, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "--to: \"%s\" is not a time; %s", flags->to, err.message);
    json_auto_t *body = json_pack("{s:s, s:b}", "to", flags->to, "skip", flags->skip);
    return move_position(&flags->client, operands.items[0], "POST",
                         "/spanline/connectors/{}/rewind", body);
}

const sl_command sl_offsets_command = {
    .name = "offsets",
    .operands = "CONNECTOR",
    .summary = "Show the stored position of each partition, or forget them",
    .description = "Shows the commit time that each partition would go on from.",
    SL_FLAGS(offsets_options, offsets_flags),
    .run = offsets,
};

const sl_command sl_rewind_command = {
    .name = "rewind",
    .operands = "CONNECTOR",
    .summary = "Move a stopped connector's position to a time",
    .description =
        "Makes a stopped connector go on from a time, with the partitions of that time. Every sink "
        "gets\nthe changes since then again, under the same ids. Going forward needs --skip.",
    SL_FLAGS(rewind_options, rewind_flags),
    .run = rewind_connector,
};
