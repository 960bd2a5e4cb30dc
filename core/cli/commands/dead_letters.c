/* `spanline dead-letters` lists the dead letters of the chosen sinks, or sends them again. */
#include <inttypes.h>
#include <stdio.h>

#include "base/json/writer.h"
#include "cli/app/find_connector.h"
#include "cli/commands/commands.h"
#include "engine/sink/dead_letter_resend.h"
#include "engine/sink/sink_handle.h"
#include "state/dead_letters.h"

typedef struct letter_flags {
    const char *connector, *sink;
    bool json, force;
} letter_flags;

/* The sink that an action is to work on. */
typedef struct sink_job {
    const letter_flags *flags;
    const sl_connector_config *connector;
    const sl_sink_config *sink;
    size_t left; /* Letters that were refused again, over all sinks so far. */
} sink_job;

static void add_json_member(sl_buffer *line, const char *name, const char *text) {
    sl_buffer_printf(line, "%c\"%s\":", line->size == 0 ? '{' : ',', name);
    sl_json_add_string(line, sl_text(text));
}

static void print_letter(const sink_job *job, const sl_dead_letter *letter) {
    SL_AUTO(sl_buffer_free) sl_buffer line = {0};
    sl_time_text time =
        sl_timestamp_format(sl_time_to_timestamp(letter->commit_micros * SL_MICROSECOND), 6);
    const char *operation = sl_operation_names[letter->operation];
    if (job->flags->json) {
        const char *members[][2] = {{"connector", job->connector->name},
                                    {"sink", job->sink->name},
                                    {"id", letter->id},
                                    {"table", letter->table},
                                    {"operation", operation},
                                    {"key", letter->key},
                                    {"commit_time", time.text},
                                    {"reason", letter->reason},
                                    {"path", letter->path}};
        for (size_t i = 0; i < SL_COUNT(members); i++)
            add_json_member(&line, members[i][0], members[i][1]);
        sl_buffer_printf(&line, ",\"value_bytes\":%" PRId64 "}", letter->value_bytes);
        puts(sl_buffer_text(&line));
    } else {
        sl_print_line("%s/%s  %s %s %s %s: %s", job->connector->name, job->sink->name, time.text,
                      operation, letter->table, letter->key, letter->reason);
    }
}

static sl_status list(sink_job *job, sl_error *err) {
    if (job->sink->dead_letter_path == NULL && job->connector->worker->state_dir == NULL) {
        sl_complain(SL_EXIT_DONE, "sink \"%s\" has no dead_letter_path, and so no dead letters",
                    job->sink->name);
        return SL_OK;
    }
    SL_AUTO(sl_dead_letter_store_free)
    sl_dead_letter_store store = sl_sink_letter_store(job->connector, job->sink, NULL);
    SL_AUTO(sl_dead_letters_free) sl_dead_letters letters = {0};
    SL_TRY(sl_dead_letters_list(&store, &letters, err));
    SL_FOR_EACH (letter, &letters)
        print_letter(job, letter);
    if (letters.count == 0)
        sl_complain(SL_EXIT_DONE, "no dead letters in %s", store.place);
    return SL_OK;
}

static sl_status replay(sink_job *job, sl_error *err) {
    sl_resend_counts counts = {0};
    sl_status status =
        sl_dead_letter_resend(job->connector, job->sink, job->flags->force, &counts, err);
    job->left += counts.refused;
    printf("%s/%s: %zu sent, %zu refused again and kept\n", job->connector->name, job->sink->name,
           counts.sent, counts.refused);
    return status;
}

static int run_for_each_sink(const sl_config *config, const letter_flags *flags, bool is_replay) {
    sink_job job = {.flags = flags};
    int exit_status = SL_EXIT_DONE;
    SL_FOR_EACH (connector, &config->connectors) {
        SL_FOR_EACH (sink, &connector->sinks) {
            if (!sl_is_chosen(flags->connector, connector->name) ||
                !sl_is_chosen(flags->sink, sink->name))
                continue;
            job.connector = connector;
            job.sink = sink;
            sl_error err;
            if ((is_replay ? replay(&job, &err) : list(&job, &err)) != SL_OK)
                exit_status = sl_complain(SL_EXIT_FAILED, "connector \"%s\": %s", connector->name,
                                          err.message);
        }
    }
    if (job.sink == NULL)
        return sl_complain(
            SL_EXIT_USAGE,
            "the configuration has no such connector and sink; check --connector and --sink");
    if (job.left > 0)
        exit_status =
            sl_complain(SL_EXIT_FAILED, "%zu dead letters are left; list shows why", job.left);
    return exit_status;
}

static const sl_option letter_options[] = {
    {.name = "connector",
     .offset = offsetof(letter_flags, connector),
     .help = "Only this connector's. It may be one that was made through the API."},
    {.name = "sink", .offset = offsetof(letter_flags, sink), .help = "Only this sink's."},
    {.name = "json",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(letter_flags, json),
     .help = "With list: a JSON object on each line."},
    {.name = "force",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(letter_flags, force),
     .help = "With replay: send them even where they replace newer values in a compacted topic, or "
             "predate a mask."},
};

static int dead_letters(const void *untyped, sl_strings operands) {
    const letter_flags *flags = untyped;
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
    return run_for_each_sink(&app.config, flags, is_replay);
}

const sl_command sl_dead_letters_command = {
    .name = "dead-letters",
    .operands = "list|replay FILE",
    .summary = "Show the records that sinks refused, or send them again",
    .description =
        "Lists the dead letters of a configuration's sinks, or sends them again and removes those "
        "that\nare taken. They then arrive after newer changes, so a compacted topic needs "
        "--force.\nBoth can be run beside the worker.",
    SL_FLAGS(letter_options, letter_flags),
    .run = dead_letters,
};
