#include "engine/task/copy_driver.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/recovery/copy_planning.h"
#include "engine/tables/lacking_tables.h"

enum {
    REPORT_INTERVAL_MS = 10000,
    /* The catalogue is reviewed when a record shows a change in it, and otherwise this seldom. */
    HEARTBEATS_PER_REVIEW = 30,
    LEAST_REVIEW_PAUSE_MS = 1000,
};

struct sl_copy_driver {
    sl_collector_shared *shared;
    const sl_connector_config *config;
    sl_log_scope log;

    sl_copier *copier; /* NULL if this run has nothing to copy. */
    const char *word;  /* "snapshot" or "backfill". */
    int64_t next_report_ms;

    /* For each sink. */
    sl_taken_tables taken[SL_MAX_SINKS];
    sl_time unreviewed_since[SL_MAX_SINKS]; /* For sl_lacking_tables_find. */

    uint64_t reviewed_revision; /* The table guard's. */
    int64_t earliest_review_ms, latest_review_ms;
};

static int64_t heartbeat_ms(const sl_copy_driver *driver) {
    return driver->config->source_type->usual_pause_ms(driver->shared->source);
}

static sl_copier *new_copier(const sl_copy_driver *driver,
                             const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = driver->config;
    sl_time heartbeat = heartbeat_ms(driver) * SL_MILLISECOND;
    sl_time left =
        sl_snapshot_time_left(config, driver->shared->source, checkpoints[0]->copies.snapshot_time);
    sl_copier_limits limits = {
        config->source_type->copies.settings(config->source_config).parallelism, heartbeat,
        SL_MAX(left, heartbeat)};
    return sl_copier_new(checkpoints, config->sinks.count, limits);
}

sl_copy_driver *sl_copy_driver_new(sl_collector_shared *shared,
                                   const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = shared->batching.config;
    sl_copy_driver *driver = sl_alloc(sizeof *driver);
    *driver = (sl_copy_driver){
        .shared = shared,
        .config = config,
        .log = {.connector = config->name},
        .word = checkpoints[0]->copies.snapshot_time != 0 ? "snapshot" : "backfill",
        .next_report_ms = sl_clock_ms() + REPORT_INTERVAL_MS,
        .reviewed_revision = sl_table_guard_revision(shared->batching.guard)};
    driver->copier = new_copier(driver, checkpoints);
    /* One of several tasks may have started without any planning, and so reviews at once. */
    bool was_planned = config->task_count == 1;
    for (size_t i = 0; i < config->sinks.count; i++) {
        driver->taken[i] = sl_taken_tables_copy(&checkpoints[i]->copies.taken);
        driver->unreviewed_since[i] = was_planned ? 0 : sl_checkpoint_furthest(checkpoints[i]);
    }
    if (was_planned)
        driver->latest_review_ms = sl_clock_ms() + HEARTBEATS_PER_REVIEW * heartbeat_ms(driver);
    return driver;
}

void sl_copy_driver_free(sl_copy_driver *driver) {
    if (driver == NULL)
        return;
    sl_copier_free(driver->copier);
    for (size_t i = 0; i < driver->config->sinks.count; i++)
        sl_string_list_free(&driver->taken[i].names);
    free(driver);
}

/* Chunks ---------------------------------------------------------------------------------------*/

static void note_finished(sl_copy_driver *driver, sl_finished_table finished) {
    if (!finished.is_dropped) {
        sl_log(&driver->log, SL_LOG_INFO, "%s: table %s is read", driver->word, finished.table);
        return;
    }
    sl_log(&driver->log, SL_LOG_WARN,
           "%s: table %s has been dropped, renamed or taken out of the stream, so the rest of it "
           "is not read",
           driver->word, finished.table);
    for (size_t i = 0; i < driver->config->sinks.count; i++)
        sl_taken_tables_forget(&driver->taken[i], finished.table);
    driver->latest_review_ms = 0;
}

static void carry_out(sl_copy_driver *driver, sl_copier_orders *orders) {
    if (orders->events.all.count > 0 || orders->gate != 0) {
        sl_record_batch *batch = sl_record_batch_new(driver->config->sinks.count);
        batch->events = orders->events;
        batch->gate = orders->gate;
        orders->events = (sl_progress_events){0};
        sl_read_state_publish(driver->shared->read_state, batch);
    }
    SL_FOR_EACH (chunk, &orders->chunks)
        sl_collector_read_chunk(driver->shared, *chunk);
    SL_FOR_EACH (finished, &orders->finished)
        note_finished(driver, *finished);
}

static void report(sl_copy_driver *driver, sl_copier_view view) {
    driver->next_report_ms = sl_clock_ms() + REPORT_INTERVAL_MS;
    if (view.obstacle != NULL)
        sl_log(&driver->log, SL_LOG_WARN, "%s: table %s waits: %s", driver->word, view.table,
               view.obstacle);
    else if (view.awaited != 0)
        sl_log(&driver->log, SL_LOG_INFO, "%s: waiting for the stream to reach %s", driver->word,
               sl_time_format(view.awaited).text);
    else
        sl_log(&driver->log, SL_LOG_INFO, "%s: table %s is at %" PRIu64 " rows in this run",
               driver->word, view.table, view.rows);
}

void sl_copy_driver_step(sl_copy_driver *driver, sl_copy_activity *activity) {
    *activity = (sl_copy_activity){0};
    if (driver->copier == NULL)
        return;
    SL_AUTO(sl_copier_orders_free) sl_copier_orders orders = {0};
    sl_read_state_step_copier(driver->shared->read_state, driver->copier,
                              driver->config->source_type->now(driver->shared->source), &orders);
    carry_out(driver, &orders);
    activity->is_active = !sl_copier_is_over(driver->copier);
    if (orders.gate == SL_TIME_MAX && driver->shared->batching.snapshots == NULL)
        sl_log(&driver->log, SL_LOG_INFO, "backfill: every table is read");

    sl_copier_view view = sl_copier_look(driver->copier);
    if (view.table == NULL)
        return;
    activity->awaits_stream = view.awaited != 0;
    snprintf(activity->table, sizeof activity->table, "%s", view.table);
    snprintf(activity->obstacle, sizeof activity->obstacle, "%s",
             view.obstacle != NULL ? view.obstacle : "");
    if (sl_clock_ms() >= driver->next_report_ms)
        report(driver, view);
}

/* Reviews --------------------------------------------------------------------------------------*/

/* Reviews copies of the sinks' taken tables, in a batch that would tell the sinks of them. */
static sl_status review_all(const sl_copy_driver *driver, sl_record_batch *batch,
                            sl_string_list *lacking, sl_error *err) {
    const sl_connector_config *config = driver->config;
    SL_AUTO(sl_table_survey_free) sl_table_survey survey = {0};
    SL_TRY(config->source_type->copies.survey(driver->shared->source, 0, &survey, err));
    sl_table_inquiry inquiry = {config, driver->shared->source, .survey = &survey};
    batch->taken = sl_alloc(config->sinks.count * sizeof *batch->taken);
    for (size_t i = 0; i < config->sinks.count; i++) {
        batch->taken[i] = sl_taken_tables_copy(&driver->taken[i]);
        SL_TRY(sl_lacking_tables_find(&inquiry, &config->sinks.items[i],
                                      driver->unreviewed_since[i], &batch->taken[i], &lacking[i],
                                      err));
    }
    return SL_OK;
}

/* False if the sinks know all this already. */
static bool adopt(sl_copy_driver *driver, const sl_taken_tables *taken,
                  const sl_string_list *lacking) {
    bool has_changed = false;
    for (size_t i = 0; i < driver->config->sinks.count; i++) {
        sl_lacking_tables_warn(driver->config, &driver->config->sinks.items[i], &lacking[i]);
        has_changed |= !sl_taken_tables_equal(&driver->taken[i], &taken[i]);
        sl_string_list_free(&driver->taken[i].names);
        driver->taken[i] = sl_taken_tables_copy(&taken[i]);
        driver->unreviewed_since[i] = 0;
    }
    return has_changed;
}

static bool is_review_due(const sl_copy_driver *driver, uint64_t revision) {
    const sl_connector_config *config = driver->config;
    int64_t now_ms = sl_clock_ms();
    return !config->source_type->is_bounded(config->source_config) &&
           now_ms >= driver->earliest_review_ms &&
           (now_ms >= driver->latest_review_ms || revision != driver->reviewed_revision);
}

bool sl_copy_driver_review(sl_copy_driver *driver) {
    const sl_connector_config *config = driver->config;
    uint64_t revision = sl_table_guard_revision(driver->shared->batching.guard);
    if (!is_review_due(driver, revision))
        return false;
    sl_record_batch *batch = sl_record_batch_new(config->sinks.count);
    sl_string_list lacking[SL_MAX_SINKS] = {0};
    sl_error err;
    sl_status status = review_all(driver, batch, lacking, &err);
    driver->earliest_review_ms = sl_clock_ms() + LEAST_REVIEW_PAUSE_MS;
    if (status != SL_RETRY) {
        driver->latest_review_ms = sl_clock_ms() + HEARTBEATS_PER_REVIEW * heartbeat_ms(driver);
        driver->reviewed_revision = revision;
    }
    if (status != SL_OK)
        sl_log(&driver->log, SL_LOG_DEBUG, "the tables were not reviewed: %s", err.message);

    bool must_plan = false;
    for (size_t i = 0; status == SL_OK && i < config->sinks.count; i++)
        must_plan |=
            lacking[i].count > 0 &&
            config->source_type->copies.settings(config->source_config).backfills_by_itself;
    if (status == SL_OK && !must_plan && adopt(driver, batch->taken, lacking))
        sl_read_state_publish(driver->shared->read_state, batch);
    else
        sl_record_batch_free(batch);
    for (size_t i = 0; i < config->sinks.count; i++)
        sl_string_list_free(&lacking[i]);
    return must_plan;
}
