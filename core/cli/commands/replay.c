/* `spanline replay`. In its errors, a message that starts with a flag is about bad usage. */
#include <unistd.h>

#include "base/text/time_input.h"
#include "cli/app/find_connector.h"
#include "cli/app/open_store.h"
#include "cli/app/process.h"
#include "cli/parser/command.h"
#include "cli/replay/dry_run.h"
#include "cli/replay/report.h"
#include "cli/replay/run.h"
#include "cli/replay/state.h"
#include "engine/recovery/startup_review.h"

enum { WAIT_MS = 1000 };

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

/* It points into itself, so it must not be moved. */
typedef struct replay {
    const char *connector;
    sl_replay_request request;
    sl_finder finder;

    /* These are the preparing thread's until it is joined. */
    sl_replay_plan plan;
    sl_entries live_tables;
    sl_replay_state state;
    bool had_begun;
    int exit_status;
    atomic_bool is_prepared;
} replay;

static void replay_free(replay *self) {
    sl_replay_state_close(&self->state);
    sl_replay_plan_free(&self->plan);
    sl_entries_free(&self->live_tables);
    sl_finder_free(&self->finder);
}

static int complain(const sl_error *err) {
    bool is_of_a_flag = sl_bytes_start_with(sl_text(err->message), SL_LITERAL("--"));
    return sl_complain(is_of_a_flag ? SL_EXIT_USAGE : SL_EXIT_FAILED, "%s", err->message);
}

/* Flags ----------------------------------------------------------------------------------------*/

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

/* Preparing ------------------------------------------------------------------------------------*/

/* What the live connector knows tells a dropped column from a typing error, and keeps a row's key
 * the same in the replay. */
static sl_status recall_live_tables(replay *self, sl_error *err) {
    sl_connector_config *connector = &self->plan.connector;
    if (!sl_startup_needs_known_tables(connector))
        return SL_OK;
    SL_AUTO(sl_storage_close) sl_storage storage = {0};
    sl_cluster_setup setup = {.config = &self->finder.config.worker};
    SL_TRY(sl_storage_open(&storage, setup, SL_STORE_READ, err));
    SL_AUTO(sl_startup_free) sl_startup live = {.config = connector, .store = storage.store};
    SL_TRY(sl_startup_read_store(&live, err));
    sl_known_tables_encode(&live.known, 0, &self->live_tables);
    connector->live_tables = &self->live_tables;
    return SL_OK;
}

/* One that has begun is not tried again. Its start may have passed out of retention since, and a
 * sink's check could wait for the very transaction that a kill left open. */
static sl_status rehearse_if_new(replay *self, sl_error *err) {
    SL_AUTO(sl_replay_state_close) sl_replay_state seen = {0};
    SL_TRY(sl_replay_state_open(&seen, &self->plan, SL_STORE_READ, err));
    self->had_begun = seen.scope != NULL;
    return self->had_begun ? SL_OK
                           : sl_replay_rehearse(&self->plan, seen.store, &self->had_begun, err);
}

static sl_status take_state(replay *self, sl_error *err) {
    const sl_replay_plan *plan = &self->plan;
    SL_TRY(sl_replay_state_open(&self->state, plan, SL_STORE_WRITE, err));
    if (self->state.scope == NULL)
        return sl_replay_state_begin(&self->state, plan, err);
    if (strcmp(self->state.scope, plan->scope) != 0)
        return sl_fail(err, SL_FATAL,
                       "--name: replay %s was started for %s, and this is %s. Give this one a new "
                       "--name, or give that name and those flags to go on with the other",
                       plan->name, self->state.scope, plan->scope);
    return SL_OK;
}

static int prepare(replay *self) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec live = {0};
    sl_error err;
    if (sl_finder_find(&self->finder, self->connector, &live, &err) != SL_OK)
        return complain(&err);
    if (sl_replay_plan_make(&self->plan, &self->finder.config, &live, self->request, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (recall_live_tables(self, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "read the live connector's state: %s", err.message);
    if (rehearse_if_new(self, &err) != SL_OK || take_state(self, &err) != SL_OK)
        return complain(&err);
    return SL_EXIT_DONE;
}

static void *prepare_thread(void *argument) {
    replay *self = argument;
    self->exit_status = prepare(self);
    atomic_store(&self->is_prepared, true);
    sl_process_wake();
    return NULL;
}

/* Spanner and Kafka may be slow to answer, and Ctrl-C must not be. No sink is open yet, so there is
 * nothing to finish. */
static int await_preparation(replay *self) {
    pthread_t thread = sl_thread_start("sl-preparing", prepare_thread, self);
    while (!atomic_load(&self->is_prepared))
        if (sl_signal_asks_to_stop(sl_process_wait(WAIT_MS)))
            _exit(sl_complain(SL_EXIT_FAILED, "stopped before anything was sent"));
    pthread_join(thread, NULL);
    return self->exit_status;
}

/* Running --------------------------------------------------------------------------------------*/

static int send_the_rest(const replay *self) {
    const sl_replay_plan *plan = &self->plan;
    if (self->state.finished_at != NULL) {
        sl_replay_print_finished(plan, self->state.finished_at);
        return sl_finish_output(SL_EXIT_DONE);
    }
    sl_replay_outcome outcome = {.had_begun = self->had_begun, .metrics = sl_metrics_new()};
    outcome.is_complete = sl_replay_run(plan, self->state.store, outcome.metrics);
    sl_error err;
    /* The checkpoints say so too, so all that is lost is a quicker answer next time. */
    if (outcome.is_complete && sl_replay_state_finish(&self->state, plan, &err) != SL_OK)
        sl_log(NULL, SL_LOG_WARN, "note that the replay is complete: %s", err.message);
    sl_replay_print_summary(plan, outcome);
    sl_metrics_free(outcome.metrics);
    return sl_finish_output(outcome.is_complete ? SL_EXIT_DONE : SL_EXIT_FAILED);
}

static int run(const void *untyped, sl_strings operands) {
    const replay_flags *flags = untyped;
    sl_process_prepare();
    SL_AUTO(replay_free)
    replay self = {.connector = flags->connector};
    const sl_worker_config *worker = &self.finder.config.worker;
    sl_error err;
    if (read_request(flags, &self.request, &err) != SL_OK ||
        sl_finder_open(&self.finder, operands.items[0], &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    sl_log_configure(worker->log_level, (sl_log_format)worker->log_format);

    sl_services_start();
    int exit_status = await_preparation(&self);
    if (exit_status == SL_EXIT_DONE)
        exit_status = send_the_rest(&self);
    sl_services_stop();
    return exit_status;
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
        "only "
        "if the replay is complete.",
    .min_operands = 1,
    .max_operands = 1,
    .flags = SL_OPTION_TABLE(replay_options),
    .flags_size = sizeof(replay_flags),
    .run = run,
};
