/* `spanline replay` plans a replay, or takes up one that has begun, and runs it as one task, with
 * no admin API, registry or cluster around it. */
#include <unistd.h>

#include "base/text/time_input.h"
#include "cli/app/find_connector.h"
#include "cli/app/shutdown.h"
#include "cli/commands/commands.h"
#include "cli/replay/dry_run.h"
#include "cli/replay/report.h"
#include "cli/replay/state.h"
#include "engine/recovery/startup_review.h"
#include "rpc/grpc/loop.h"

enum { REDRAW_MS = 250 };

/* It points into itself, so it must not be moved. */
typedef struct replay {
    const char *connector;
    sl_replay_request request;
    sl_app *app;

    /* These are the preparing thread's until it is joined. */
    sl_replay_plan plan;
    sl_entries live_tables;
    sl_replay_state state;
    bool had_begun;
    int exit_status;
} replay;

static void replay_free(replay *self) {
    sl_replay_state_close(&self->state);
    sl_replay_plan_free(&self->plan);
    sl_entries_free(&self->live_tables);
}

/* An error that names a flag is bad usage. */
static int complain(const sl_setting_error *problem) {
    sl_error err;
    (void)sl_setting_error_format(problem, &err);
    return sl_complain(*problem->setting != '\0' ? SL_EXIT_USAGE : SL_EXIT_FAILED, "%s",
                       err.message);
}

/* Preparing ------------------------------------------------------------------------------------*/

/* The tables that the live connector has seen tell a dropped column from a typing error, and keep a
 * row's key the same in the replay. */
static sl_status recall_live_tables(replay *self, sl_error *err) {
    sl_connector_config *connector = &self->plan.connector;
    if (!sl_startup_needs_known_tables(connector))
        return SL_OK;
    SL_TRY(sl_app_open_store(self->app, SL_STORE_READ, err));
    SL_AUTO(sl_startup_free) sl_startup live = {.config = connector, .store = self->app->store};
    SL_TRY(sl_startup_read_store(&live, err));
    sl_known_tables_encode(&live.known, 0, &self->live_tables);
    connector->live_tables = &self->live_tables;
    return SL_OK;
}

/* A replay that has begun gets no second dry run. Its start may have passed out of retention since,
 * and a sink's check could wait for the very transaction that a kill left open. */
static sl_status dry_run_if_new(replay *self, sl_setting_error *err) {
    SL_AUTO(sl_replay_state_close) sl_replay_state seen = {0};
    SL_TRY(sl_replay_state_open(&seen, &self->plan, SL_STORE_READ, &err->reason));
    self->had_begun = seen.scope != NULL;
    return self->had_begun ? SL_OK
                           : sl_replay_dry_run(&self->plan, seen.store, &self->had_begun, err);
}

static sl_status take_state(replay *self, sl_setting_error *err) {
    const sl_replay_plan *plan = &self->plan;
    SL_TRY(sl_replay_state_open(&self->state, plan, SL_STORE_WRITE, &err->reason));
    if (self->state.scope == NULL)
        return sl_replay_state_begin(&self->state, plan, &err->reason);
    if (strcmp(self->state.scope, plan->scope) != 0)
        return sl_fail_setting(err, "--name",
                               "replay %s was started for %s, and this is %s. Give this one a new "
                               "--name, or give that name and those flags to go on with the other",
                               plan->name, self->state.scope, plan->scope);
    return SL_OK;
}

static int prepare(replay *self) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec live = {0};
    sl_error err;
    sl_setting_error problem = {0};
    if (sl_find_connector(self->app, self->connector, &live, &problem) != SL_OK)
        return complain(&problem);
    if (sl_replay_plan_make(&self->plan, &self->app->config, &live, self->request, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (recall_live_tables(self, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "read the live connector's state: %s", err.message);
    sl_app_close_store(self->app);
    if (dry_run_if_new(self, &problem) != SL_OK || take_state(self, &problem) != SL_OK)
        return complain(&problem);
    return SL_EXIT_DONE;
}

static void prepare_job(void *context) {
    replay *self = context;
    self->exit_status = prepare(self);
}

/* Spanner and Kafka may be slow to answer, and Ctrl-C must not be. No sink is open yet, so there is
 * nothing to finish. */
static void exit_at_once(void *context) {
    (void)context;
    _exit(sl_complain(SL_EXIT_FAILED, "stopped before anything was sent"));
}

/* Running --------------------------------------------------------------------------------------*/

static void announce(const sl_replay_plan *plan) {
    sl_log_scope log = {.connector = plan->connector.name};
    sl_log(&log, SL_LOG_INFO, "replay %s sends the changes from %s to %s again; its state is in %s",
           plan->name, sl_time_format(plan->request.from).text,
           sl_time_format(plan->request.to).text, plan->worker.state_dir);
    SL_FOR_EACH (sink, &plan->connector.sinks) {
        log.sink = sink->name;
        if (strcmp(sink->type, "file") != 0)
            sl_log(&log, SL_LOG_WARN,
                   "replayed changes arrive after newer ones to the same rows: a consumer must "
                   "compare ids");
    }
}

/* SIGHUP is passed over: it is meant for a worker, or says only that a terminal has closed. */
static void watch(const sl_replay_plan *plan, sl_task *task, sl_metrics *metrics) {
    sl_replay_progress progress = {.plan = plan};
    for (;;) {
        sl_task_status status = sl_task_get_status(task);
        if (sl_task_is_over(status.phase))
            break;
        sl_replay_show_progress(&progress, &status, metrics);
        if (sl_signal_asks_to_stop(sl_process_wait(REDRAW_MS)))
            break;
    }
    if (sl_log_has_status_line())
        sl_log_status_line("");
}

/* Gives the phase that it ended in. */
static sl_task_phase stop(const sl_replay_plan *plan, sl_task *task) {
    sl_task_stop(task);
    sl_shutdown shutdown = sl_shutdown_begin(plan->worker.shutdown_timeout_ms);
    sl_task_phase phase;
    while (!sl_task_is_over(phase = sl_task_get_status(task).phase)) {
        const char *reason = sl_shutdown_wait(&shutdown);
        /* A plugin that hangs cannot be joined. Leaving without it is as safe as a crash. */
        if (reason != NULL) {
            sl_log(&(sl_log_scope){.connector = plan->connector.name}, SL_LOG_ERROR,
                   "not finished %s; the same command goes on from the last commit", reason);
            _exit(SL_EXIT_FAILED);
        }
    }
    return phase;
}

/* Gives the phase that it ended in. If it has failed, it has logged why. */
static sl_task_phase run_task(const sl_replay_plan *plan, sl_store *store, sl_metrics *metrics) {
    announce(plan);
    size_t threads = (size_t)plan->worker.threads;
    size_t memory_bytes = (size_t)plan->worker.memory_bytes;
    sl_worker_budget budget = {.total = memory_bytes, .share = memory_bytes};
    sl_pipeline_setup setup = {
        .config = &plan->connector,
        .pool = sl_reader_pool_start(threads > 0 ? threads : sl_available_cores(), sl_rpc_loop_new),
        .store = store,
        .metrics = metrics,
        .budget = &budget};
    sl_task *task = sl_task_start(setup, &(sl_pipeline_status){0}, sl_process_wake);
    watch(plan, task, metrics);
    sl_task_phase phase = stop(plan, task);
    sl_task_join(task);
    sl_reader_pool_stop(setup.pool);
    return phase;
}

/* A position is saved before the first record is written. */
static bool may_have_begun(const replay *self) {
    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    sl_error ignored;
    sl_status status =
        sl_store_load(self->state.store, self->plan.connector.name, 0, &saved, &ignored);
    return status != SL_OK || saved.sinks.count > 0;
}

static int send_the_rest(const replay *self) {
    const sl_replay_plan *plan = &self->plan;
    if (self->state.finished_at != NULL) {
        sl_replay_print_finished(plan, self->state.finished_at);
        return SL_EXIT_DONE;
    }
    sl_metrics *metrics = sl_metrics_new();
    sl_task_phase phase = run_task(plan, self->state.store, metrics);
    bool is_complete = phase == SL_TASK_COMPLETE;
    sl_error err;
    /* The checkpoints say so too, so all that is lost is a quicker answer next time. */
    if (is_complete && sl_replay_state_finish(&self->state, plan, &err) != SL_OK)
        sl_log(NULL, SL_LOG_WARN, "note that the replay is complete: %s", err.message);
    /* One that was refused at its start has nothing to sum up, or to go on with. */
    if (phase != SL_TASK_FAILED || may_have_begun(self))
        sl_replay_print_summary(plan, metrics, is_complete, self->had_begun);
    sl_metrics_free(metrics);
    return is_complete ? SL_EXIT_DONE : SL_EXIT_FAILED;
}

/* The command -----------------------------------------------------------------------------------*/

typedef struct replay_flags {
    const char *from, *to, *connector;
    sl_replay_request request; /* All but its times. */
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
     .offset = offsetof(replay_flags, request.tables),
     .help = "Only these of the tables that the sinks take. * stands for any text."},
    {.name = "sinks",
     .type = SL_OPTION_LIST,
     .offset = offsetof(replay_flags, request.sinks),
     .help = "Only to these sinks."},
    {.name = "name",
     .offset = offsetof(replay_flags, request.name),
     .help = "A new name is a new replay. By default it follows from the flags above."},
    {.name = "state-dir",
     .type = SL_OPTION_PATH,
     .offset = offsetof(replay_flags, request.state_dir),
     .help = "Keep its position under this directory, not worker.state_dir. A cluster needs it."},
    {.name = "force",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(replay_flags, request.is_forced),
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
    *request = flags->request;
    SL_TRY(read_time("--from", flags->from, &request->from, err));
    SL_TRY(read_time("--to", flags->to, &request->to, err));
    SL_TRY(check_not_empty("--tables", request->tables, err));
    return check_not_empty("--sinks", request->sinks, err);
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
    SL_AUTO(replay_free)
    replay self = {.app = &app, .connector = flags->connector, .request = request};
    sl_process_await(prepare_job, exit_at_once, &self);
    return self.exit_status == SL_EXIT_DONE ? send_the_rest(&self) : self.exit_status;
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
