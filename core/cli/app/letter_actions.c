#include "cli/app/letter_actions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json/writer.h"
#include "cli/app/find_connector.h"
#include "engine/sink/dead_letter_resend.h"
#include "engine/sink/sink_handle.h"
#include "state/dead_letters.h"

/* The sink that an action is to work on. */
typedef struct sink_job {
    const sl_letter_flags *flags;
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

int sl_letter_actions_run(const sl_config *config, const sl_letter_flags *flags, bool is_replay) {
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
