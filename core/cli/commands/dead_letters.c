#include "cli/app/find_connector.h"
#include "cli/app/letter_actions.h"
#include "cli/commands/commands.h"

static const sl_option letter_options[] = {
    {.name = "connector",
     .offset = offsetof(sl_letter_flags, connector),
     .help = "Only this connector's. It may be one that was made through the API."},
    {.name = "sink", .offset = offsetof(sl_letter_flags, sink), .help = "Only this sink's."},
    {.name = "json",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(sl_letter_flags, json),
     .help = "With list: a JSON object on each line."},
    {.name = "force",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(sl_letter_flags, force),
     .help = "With replay: send them even where they replace newer values in a compacted topic, or "
             "predate a mask."},
};

static int dead_letters(const void *untyped, sl_strings operands) {
    const sl_letter_flags *flags = untyped;
    bool is_replay = strcmp(operands.items[0], "replay") == 0;
    if (!is_replay && strcmp(operands.items[0], "list") != 0)
        return sl_complain(SL_EXIT_USAGE, "\"%s\" is neither list nor replay", operands.items[0]);
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[1]))
        return SL_EXIT_USAGE;
    if (is_replay)
        sl_log(
            NULL, SL_LOG_WARN,
            "replayed letters arrive after newer changes to the same rows: a consumer must compare "
            "ids");
    sl_error err;
    if (sl_find_connector_and_add(&app, flags->connector, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    return sl_letter_actions_run(&app.config, flags, is_replay);
}

const sl_command sl_dead_letters_command = {
    .name = "dead-letters",
    .operands = "list|replay FILE",
    .summary = "Show the records that sinks refused, or send them again",
    .description =
        "Lists the dead letters of a configuration's sinks, or sends them again and removes those "
        "that\n"
        "are taken. They then arrive after newer changes, so a compacted topic needs --force.\n"
        "Both can be run beside the worker.",
    SL_FLAGS(letter_options, sl_letter_flags),
    .run = dead_letters,
};
