#include "engine/task/pipeline.h"

#include <stdio.h>

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "checkpoint/join.h"
#include "engine/reader/collector.h"
#include "engine/recovery/copy_planning.h"
#include "engine/sink/sink_runner.h"
#include "engine/task/opening.h"
#include "engine/task/peers.h"
#include "engine/task/stamp_driver.h"
#include "model/token_text.h"

enum { SURVEY_INTERVAL_MS = 150, LEAST_STUCK_MS = 2000 };
/* A refusal comes well within this. A quiet partition says nothing until its first heartbeat. */
enum { FIRST_ANSWER_MS = 10000 };

struct sl_pipeline {
    sl_pipeline_setup setup;
    sl_log_scope log;
    sl_startup startup;
    sl_pipeline_status status;

    sl_budget budget;
    sl_table_routes tables;
    sl_schema_cache *schemas;
    sl_queue *queue;
    sl_read_state read_state;
    sl_sink_runner *runners[SL_MAX_SINKS];
    sl_sink_progress progress[SL_MAX_SINKS];
    sl_collector_shared shared;

    sl_peers peers;
    sl_stamp_driver stamps;
    /* These two are NULL unless this is task 0 of a connector that copies tables. */
    sl_table_watch *watch;
    sl_copy_driver *copies;
    sl_copies snapshots[SL_MAX_SINKS]; /* During a snapshot: each sink's, as the run began. */

    uint64_t committed_rows; /* By all the sink runners. */
    uint64_t retries;        /* The source's, as far as the metrics have them. */
    int64_t next_survey_ms;
    int64_t moved_ms, warned_ms; /* When the watermark last moved, and a stall was last logged. */
};

/* On sl_clock_ms; 0 for never. */
static int64_t expiry_ms(const sl_startup *startup, sl_time low_watermark) {
    int64_t left_ms = sl_startup_retention_left_ms(startup, low_watermark);
    return left_ms == SL_NEVER ? 0 : sl_clock_ms() + left_ms;
}

static void note_first_scans(sl_pipeline *pipeline, const sl_checkpoint *read_from) {
    sl_bytes least = SL_LITERAL("");
    SL_FOR_EACH (each, &read_from->partitions) {
        sl_bytes cursor = sl_buffer_bytes(&(*each)->position.cursor);
        if (sl_position_is_scan(&(*each)->position) &&
            (least.size == 0 || sl_bytes_compare(cursor, least) < 0))
            least = cursor;
    }
    sl_buffer_add(&pipeline->shared.least_cursor, least);
    pipeline->status.is_scanning = least.size > 0 || read_from->copies.snapshot_time != 0;
}

/* A snapshot's run reads the stream only as far as the time of its rows. */
static void prepare_copies(sl_pipeline *pipeline, const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = pipeline->setup.config;
    sl_time snapshot_time = pipeline->read_state.checkpoint->copies.snapshot_time;
    pipeline->shared.end = snapshot_time != 0 ? snapshot_time : pipeline->status.end;
    for (size_t i = 0; snapshot_time != 0 && i < config->sinks.count; i++)
        pipeline->snapshots[i] = sl_copies_clone(&checkpoints[i]->copies);
    pipeline->shared.batching.snapshots = snapshot_time != 0 ? pipeline->snapshots : NULL;
    if (config->task != 0 || !sl_connector_copies_tables(config))
        return;
    pipeline->watch = sl_table_watch_new(&pipeline->shared, checkpoints);
    pipeline->copies = sl_copy_driver_new(&pipeline->shared, pipeline->watch, checkpoints);
}

static bool is_in_snapshot(const sl_pipeline *pipeline) {
    return pipeline->shared.batching.snapshots != NULL;
}

static void start_runners(sl_pipeline *pipeline) {
    const sl_pipeline_setup *setup = &pipeline->setup;
    size_t count = setup->config->sinks.count;
    sl_sink_checkpoints *resume_sinks = pipeline->startup.resume_sinks.items;
    const sl_checkpoint *checkpoints[SL_MAX_SINKS];
    SL_ASSERT(count > 0);
    for (size_t i = 0; i < count; i++) {
        checkpoints[i] = resume_sinks[i].chosen;
        pipeline->shared.batching.low_watermarks[i] = checkpoints[i]->low_watermark;
    }

    pipeline->peers = (sl_peers){setup->config, setup->store, pipeline->startup.guard,
                                 .assignment_epoch = checkpoints[0]->header.assignment_epoch};
    pipeline->queue = sl_queue_new(count, &pipeline->budget);
    sl_read_state_init(&pipeline->read_state, sl_scheduler_intersect(checkpoints, count),
                       pipeline->queue, setup->task_events, pipeline->budget.ordered_sinks > 0);
    prepare_copies(pipeline, checkpoints);
    pipeline->stamps = sl_stamp_driver_make(&pipeline->shared);
    for (size_t i = 0; i < count; i++) {
        sl_sink_runner_setup runner = {.connector = setup->config,
                                       .index = i,
                                       .sink = &pipeline->startup.sinks[i],
                                       .queue = pipeline->queue,
                                       .budget = &pipeline->budget,
                                       .store = pipeline->startup.store,
                                       .schemas = pipeline->schemas,
                                       .guard = pipeline->startup.guard,
                                       .batching = &pipeline->shared.batching,
                                       .stamper = pipeline->stamps.stampers[i],
                                       .task_events = setup->task_events,
                                       .progress = &pipeline->progress[i]};
        pipeline->runners[i] = sl_sink_runner_start(runner, resume_sinks[i].chosen);
        resume_sinks[i].chosen = NULL;
    }
    sl_resume_sinks_free(&pipeline->startup.resume_sinks);
}

sl_status sl_pipeline_open(sl_pipeline_setup setup, sl_pipeline **out, sl_pipeline_status *status,
                           sl_error *err) {
    const sl_connector_config *config = setup.config;
    sl_pipeline *pipeline = sl_alloc(sizeof *pipeline);
    *pipeline =
        (sl_pipeline){.setup = setup,
                      .log = sl_connector_log_scope(config),
                      .startup = {.config = config,
                                  .task_events = setup.task_events,
                                  .metrics = setup.metrics,
                                  .must_replan = status->must_replan},
                      .budget = {.worker = setup.budget,
                                 .ordered_sinks = sl_connector_count_ordered_sinks(config)}};
    if (sl_opening_run(&pipeline->startup, setup.store, err) != SL_OK) {
        sl_time stored = sl_resume_stored_low_watermark(&pipeline->startup.resume_sinks);
        if (pipeline->startup.source != NULL && stored != SL_TIME_MAX)
            status->expires_ms = expiry_ms(&pipeline->startup, stored);
        sl_opening_undo(&pipeline->startup);
        free(pipeline);
        return err->status;
    }
    sl_time low_watermark = sl_resume_low_watermark(&pipeline->startup.resume_sinks);
    pipeline->status = (sl_pipeline_status){.first_low_watermark = low_watermark,
                                            .read_low_watermark = low_watermark,
                                            .committed_low_watermark = low_watermark,
                                            .changes_read = status->changes_read,
                                            .end = sl_opening_find_end(&pipeline->startup)};
    pipeline->moved_ms = sl_clock_ms();

    sl_budget_update(&pipeline->budget);
    sl_table_routes_init(&pipeline->tables, config);
    pipeline->schemas = sl_schema_cache_new();
    pipeline->shared = (sl_collector_shared){
        .pool = setup.pool,
        .batching = {.config = config,
                     .source = config->source_type->facts(pipeline->startup.source),
                     .schemas = pipeline->schemas,
                     .guard = pipeline->startup.guard},
        .seal = pipeline->startup.resume_sinks.items[0].chosen->seal,
        .source = pipeline->startup.source,
        .usual_lead =
            2 * config->source_type->usual_pause_ms(pipeline->startup.source) * SL_MILLISECOND,
        .read_state = &pipeline->read_state,
        .budget = &pipeline->budget,
        .tables = &pipeline->tables,
        .changes_read = status->changes_read};
    start_runners(pipeline);
    note_first_scans(pipeline, pipeline->read_state.checkpoint);
    *out = pipeline;
    return SL_OK;
}

static void start_partition(void *context, const sl_partition *partition) {
    sl_pipeline *pipeline = context;
    const sl_connector_config *config = pipeline->setup.config;
    if (sl_task_of(partition->token, config->task_count) != config->task)
        return;
    sl_log(&pipeline->log, SL_LOG_DEBUG, "starting partition %s at %s",
           sl_token_brief(partition->token).text, sl_time_format(partition->position.time).text);
    sl_collector_read(&pipeline->shared, partition);
}

/* Finds what the watermark waits for. `runner` is the one with the least low watermark. */
static void survey(sl_pipeline *pipeline, size_t runner) {
    const sl_connector_config *config = pipeline->setup.config;
    sl_pipeline_status *status = &pipeline->status;
    status->slowest_sink = runner;
    status->waits_for_sink = sl_queue_find_laggard(pipeline->queue, &status->slowest_sink) ||
                             status->committed_low_watermark < status->read_low_watermark;
    SL_AUTO_FREE char *words = NULL;
    if (status->waits_for_sink)
        words = sl_format(status->is_stuck ? "sink \"%s\" is not keeping up"
                                           : "sink \"%s\" has yet to commit",
                          config->sinks.items[status->slowest_sink].name);
    else if (*status->copying.table != '\0' && !status->copying.awaits_stream)
        words = sl_format("table %s is being read%s%s", status->copying.table,
                          *status->copying.obstacle != '\0' ? ": " : "", status->copying.obstacle);
    else
        words = sl_read_state_describe_slowest(&pipeline->read_state, pipeline->shared.end,
                                               config->task_count);
    snprintf(status->hold_up, sizeof status->hold_up, "%s", words);
    sl_read_state_count_partitions(&pipeline->read_state, config->task, config->task_count,
                                   &status->partitions);
    status->has_heard |= status->partitions.reading == 0;
}

static void warn_of_stall(sl_pipeline *pipeline, sl_time low_watermark, int64_t now_ms) {
    const sl_pipeline_status *status = &pipeline->status;
    pipeline->warned_ms = now_ms;
    bool expires = status->expires_ms != 0;
    SL_AUTO_FREE char *trouble = sl_metrics_troubles(pipeline->setup.metrics, 0);
    sl_log(&pipeline->log, SL_LOG_WARN, "the watermark has stood at %s for %s: %s%s%s%s%s",
           sl_time_format(low_watermark - 1).text,
           sl_duration_format(now_ms - pipeline->moved_ms).text, trouble != NULL ? trouble : "",
           trouble != NULL ? "; " : "", status->hold_up,
           expires ? ". Changes will pass out of retention in " : "",
           expires ? sl_duration_format(status->expires_ms - now_ms).text : "");
}

/* A stalled connector must not look like an idle one, whose heartbeats move the watermark.
 * `is_idle` is for a task that has nothing to do while another reads a snapshot. */
static void watch_watermark(sl_pipeline *pipeline, bool is_idle) {
    const sl_connector_config *config = pipeline->setup.config;
    const sl_source *source = pipeline->startup.source;
    sl_pipeline_status *status = &pipeline->status;
    size_t runner = 0; /* The one with the least low watermark. */
    sl_time low_watermark = SL_TIME_MAX;
    uint64_t rows = 0;
    for (size_t i = 0; i < config->sinks.count; i++) {
        sl_time committed = atomic_load(&pipeline->progress[i].low_watermark);
        if (committed < low_watermark) {
            low_watermark = committed;
            runner = i;
        }
        rows += atomic_load(&pipeline->progress[i].rows);
    }
    int64_t now_ms = sl_clock_ms();
    if (low_watermark > status->committed_low_watermark || rows > pipeline->committed_rows ||
        is_idle) {
        if (pipeline->warned_ms > pipeline->moved_ms)
            sl_log(&pipeline->log, SL_LOG_INFO, "the watermark moves again");
        status->committed_low_watermark = low_watermark;
        pipeline->committed_rows = rows;
        pipeline->moved_ms = now_ms;
    }
    status->expires_ms = expiry_ms(&pipeline->startup, low_watermark);
    int64_t commit_ms = config->sinks.items[runner].commit_interval_ms,
            stood_ms = now_ms - pipeline->moved_ms;
    int64_t warn_after_ms = 2 * (config->source_type->longest_pause_ms(source) + commit_ms);
    status->usual_lag_ms =
        2 * (config->source_type->usual_pause_ms(source) + commit_ms) + LEAST_STUCK_MS;
    status->has_heard |=
        atomic_load(&pipeline->read_state.has_heard) || stood_ms >= FIRST_ANSWER_MS;
    status->is_stuck = stood_ms >= SL_MIN(status->usual_lag_ms, warn_after_ms);
    bool must_warn = now_ms - SL_MAX(pipeline->moved_ms, pipeline->warned_ms) >= warn_after_ms;
    if (must_warn || now_ms >= pipeline->next_survey_ms) {
        pipeline->next_survey_ms = now_ms + SURVEY_INTERVAL_MS;
        survey(pipeline, runner);
    }
    if (must_warn)
        warn_of_stall(pipeline, low_watermark, now_ms);
}

/* Without waiting, so that a sink that stalls on the last records is still watched. */
static bool finish_runners(sl_pipeline *pipeline) {
    sl_queue_close(pipeline->queue);
    for (size_t i = 0; i < pipeline->setup.config->sinks.count; i++)
        if (!atomic_load(&pipeline->progress[i].is_done))
            return false;
    return true;
}

/* A partition that has fallen out of retention reports only its own gap, so the error for the low
 * watermark, which covers the whole gap, is preferred. */
static sl_status take_failure(sl_pipeline *pipeline, sl_error *err) {
    if (sl_task_events_take_failure(pipeline->setup.task_events, err) == SL_OK)
        return SL_OK;
    sl_error at_low_watermark;
    sl_time low_watermark = pipeline->status.read_low_watermark;
    if (sl_startup_retention_left_ms(&pipeline->startup, low_watermark) == 0 &&
        pipeline->setup.config->source_type->check_position(pipeline->startup.source, low_watermark,
                                                            &at_low_watermark) == SL_FATAL)
        *err = at_low_watermark;
    return err->status;
}

static void read_metrics(sl_pipeline *pipeline) {
    const sl_connector_config *config = pipeline->setup.config;
    sl_pipeline_status *status = &pipeline->status;
    uint64_t changes = atomic_load(&pipeline->shared.changes_read);
    uint64_t retries = config->source_type->retries(pipeline->startup.source);
    sl_metrics_add(pipeline->setup.metrics, changes - status->changes_read, 0,
                   retries - pipeline->retries);
    status->changes_read = changes;
    pipeline->retries = retries;
    status->now = config->source_type->now(pipeline->startup.source);
    status->clock_offset = status->now - sl_clock_wall();
    status->memory_bytes = sl_budget_used(&pipeline->budget);
    status->copies = (sl_copy_summary){0};
    for (size_t i = 0; i < config->sinks.count; i++) {
        status->sink_low_watermarks[i] = atomic_load(&pipeline->progress[i].low_watermark);
        if (pipeline->copies != NULL)
            status->copies =
                sl_copy_summary_choose(status->copies, sl_sink_runner_copies(pipeline->runners[i]));
    }
}

/* The peers' checkpoint goes through the queue, so that each sink runner has it before the records
 * that had to wait for it. */
static sl_status follow_peers(sl_pipeline *pipeline, sl_error *err) {
    if (pipeline->setup.config->task_count == 1 || sl_budget_is_spent(&pipeline->budget))
        return SL_OK;
    sl_checkpoint *peer_checkpoint = sl_peers_read(&pipeline->peers);
    if (peer_checkpoint != NULL) {
        sl_record_batch *batch = sl_record_batch_new(pipeline->setup.config->sinks.count);
        batch->peer_checkpoint = peer_checkpoint;
        sl_read_state_publish(&pipeline->read_state, batch);
    }
    /* A task with no partition of its own has nothing to commit, so no fence would tell it. */
    return pipeline->peers.is_fenced ? sl_fail(err, SL_RETRY, "the partitions have been reassigned")
                                     : SL_OK;
}

static bool any_sink_awaits_gate(const sl_pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->setup.config->sinks.count; i++)
        if (atomic_load(&pipeline->progress[i].awaits_gate))
            return true;
    return false;
}

static void drive_copies(sl_pipeline *pipeline) {
    sl_pipeline_status *status = &pipeline->status;
    sl_copy_driver_step(pipeline->copies, &status->copying);
    if (is_in_snapshot(pipeline)) {
        status->must_replan = !status->copying.is_active && finish_runners(pipeline);
        return;
    }
    /* A review blocks, so it is not tried unless the source has just been heard from. */
    bool is_moving = sl_clock_ms() - pipeline->moved_ms < SURVEY_INTERVAL_MS;
    status->must_replan = (!status->copying.is_active && any_sink_awaits_gate(pipeline)) ||
                          (is_moving && sl_table_watch_review(pipeline->watch));
}

sl_status sl_pipeline_step(sl_pipeline *pipeline, sl_pipeline_status *out, sl_error *err) {
    const sl_source_type *type = pipeline->setup.config->source_type;
    sl_pipeline_status *status = &pipeline->status;
    SL_TRY(take_failure(pipeline, err));
    SL_TRY(follow_peers(pipeline, err));
    SL_TRY(sl_table_guard_answer(pipeline->startup.guard, pipeline->startup.source, err));
    sl_scheduler_state state =
        sl_read_state_advance(&pipeline->read_state, pipeline->shared.end, start_partition,
                              pipeline, &status->read_low_watermark);
    if (state == SL_SCHEDULER_STUCK) {
        SL_AUTO_FREE char *cause = sl_read_state_describe_slowest(
            &pipeline->read_state, pipeline->shared.end, pipeline->setup.config->task_count);
        return sl_fail(err, SL_FATAL, "%s, which the stream has not given; the position is kept",
                       cause);
    }
    bool has_read_stream = state == SL_SCHEDULER_COMPLETE;
    status->complete = has_read_stream && !is_in_snapshot(pipeline) && finish_runners(pipeline);
    sl_budget_update(&pipeline->budget);
    /* In this order, the counters cover every change up to the watermark. */
    watch_watermark(pipeline,
                    has_read_stream && is_in_snapshot(pipeline) && pipeline->copies == NULL);
    if (pipeline->copies != NULL)
        drive_copies(pipeline);
    SL_TRY(sl_stamp_driver_step(&pipeline->stamps, status->read_low_watermark, err));
    read_metrics(pipeline);
    *out = *status;
    return type->maintain(pipeline->startup.source, err);
}

sl_status sl_pipeline_close(sl_pipeline *pipeline, sl_pipeline_status *status, sl_error *err) {
    sl_pipeline_setup setup = pipeline->setup;
    sl_task_events_set_closing(setup.task_events, true);
    sl_collector_close_all(&pipeline->shared);

    read_metrics(pipeline);
    *status = pipeline->status;
    status->partitions = (sl_partition_counts){0};
    status->memory_bytes = 0;
    status->committed_low_watermark = SL_TIME_MAX;
    status->copies = (sl_copy_summary){0};
    status->copying = (sl_copy_activity){0};
    sl_queue_close(pipeline->queue);
    for (size_t i = 0; i < setup.config->sinks.count; i++) {
        sl_copy_summary copies = sl_sink_runner_join(pipeline->runners[i]);
        if (pipeline->copies != NULL)
            status->copies = sl_copy_summary_choose(status->copies, copies);
        sl_copies_free(&pipeline->snapshots[i]);
        status->sink_low_watermarks[i] = atomic_load(&pipeline->progress[i].low_watermark);
        status->committed_low_watermark =
            SL_MIN(status->committed_low_watermark, status->sink_low_watermarks[i]);
    }
    status->expires_ms = expiry_ms(&pipeline->startup, status->committed_low_watermark);
    /* Sinks may hold table names and schemas until they are closed. */
    sl_opening_undo(&pipeline->startup);
    sl_stamp_driver_free(&pipeline->stamps);
    sl_copy_driver_free(pipeline->copies);
    sl_table_watch_free(pipeline->watch);
    sl_read_state_destroy(&pipeline->read_state);
    sl_queue_destroy(pipeline->queue);
    sl_budget_withdraw(&pipeline->budget);
    sl_table_routes_destroy(&pipeline->tables);
    sl_schema_cache_free(&pipeline->schemas);
    sl_buffer_free(&pipeline->shared.least_cursor);
    free(pipeline);
    sl_task_events_set_closing(setup.task_events, false);
    return sl_task_events_take_failure(setup.task_events, err);
}
