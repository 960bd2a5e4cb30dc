#include "base/text/time_input.h"
#include "cli/commands/commands.h"
#include "cli/replay/run.h"

typedef struct replay_flags {
    const char *from, *to, *connector, *name, *state_dir;
    sl_strings tables, sinks;
    bool force;
} replay_flags;

static const sl_option replay_options[] = {
    {.name = "from",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(replay_flags, from),
     .help = "The first commit time to send, such as 2026-01-02T03:00:00Z."},
    {.name = "to",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(replay_flags, to),
     .help = "The last commit time to send, inclusive."},
    {.name = "connector",
     .offset = offsetof(replay_flags, connector),
     .help = "Which one, if there are several. It may have been made through the API."},
    {.name = "tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(replay_flags, tables),
     .help = "Only these of the tables that the sinks take. * stands for any text."},
    {.name = "sinks",
     .type = SL_OPTION_LIST,
     .offset = offsetof(replay_flags, sinks),
     .help = "Only to these sinks."},
    {.name = "name",
     .offset = offsetof(replay_flags, name),
     .help = "A new name is a new replay. By default it follows from the flags above."},
    {.name = "state-dir",
     .type = SL_OPTION_PATH,
     .offset = offsetof(replay_flags, state_dir),
     .help = "Keep its position under this directory, not worker.state_dir. A cluster needs it."},
    {.name = "force",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(replay_flags, force),
     .help = "Send into compacted topics too, where the changes replace newer values."},
};

/* No "now" or "earliest": the same command would then mean another interval each time. */
static sl_status read_time(const char *flag, const char *text, sl_time *time, sl_error *err) {
    return sl_time_input_read(text, "", time, err) == SL_OK ? SL_OK : sl_wrap(err, "%s", flag);
}

/* As from a shell's variable that is not set, which must not pass for "all". */
static sl_status check_not_empty(const char *flag, sl_strings list, sl_error *err) {
    if (list.items != NULL && list.count == 0)
        return sl_fail(err, SL_FATAL, "%s: the list is empty; leave it out to replay all", flag);
    return SL_OK;
}

static sl_status read_request(const replay_flags *flags, sl_replay_request *request,
                              sl_error *err) {
    *request = (sl_replay_request){.tables = flags->tables,
                                   .sinks = flags->sinks,
                                   .name = flags->name,
                                   .state_dir = flags->state_dir,
                                   .is_forced = flags->force};
    SL_TRY(read_time("--from", flags->from, &request->from, err));
    SL_TRY(read_time("--to", flags->to, &request->to, err));
    SL_TRY(check_not_empty("--tables", flags->tables, err));
    return check_not_empty("--sinks", flags->sinks, err);
}

static int run(const void *untyped, sl_strings operands) {
    const replay_flags *flags = untyped;
    sl_process_prepare();
    sl_replay_request request;
    sl_error err;
    if (read_request(flags, &request, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    return sl_replay_run(&app, flags->connector, request);
}

const sl_command sl_replay_command = {
    .name = "replay",
    .operands = "FILE",
    .summary = "Send a past interval again, beside the live connector",
    .description =
        "Sends a connector's changes from --from to --to to its sinks again, and exits. It has a "
        "position\nand writers of its own, so the live connector can go on running. Files go under "
        "_replays in the\nsink's path; other records go where the live ones do. After an "
        "interruption or a crash, the same\ncommand goes on where it was. The exit status is 0 "
        "only if the replay is complete.",
    SL_FLAGS(replay_options, replay_flags),
    .run = run,
};
