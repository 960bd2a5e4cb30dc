#include "engine/task/copy_driver.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/recovery/copy_planning.h"
#include "engine/tables/grant_check.h"

enum { REPORT_INTERVAL_MS = 10000 };

struct sl_copy_driver {
    sl_collector_shared *shared;
    const sl_connector_config *config;
    sl_table_watch *watch;
    sl_log_scope log;

    sl_copier *copier; /* NULL if this run has nothing to copy. */
    sl_grant_check grants;
    const char *word; /* "snapshot" or "backfill". */
    int64_t next_report_ms;
};

static sl_copier *new_copier(const sl_copy_driver *driver,
                             const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = driver->config;
    sl_time heartbeat =
        config->source_type->usual_pause_ms(driver->shared->source) * SL_MILLISECOND;
    sl_time left =
        sl_snapshot_time_left(config, driver->shared->source, checkpoints[0]->copies.snapshot_time);
    sl_copier_limits limits = {
        config->source_type->copies.settings(config->source_config).parallelism, heartbeat,
        SL_MAX(left, heartbeat)};
    return sl_copier_new(checkpoints, config->sinks.count, limits);
}

sl_copy_driver *sl_copy_driver_new(sl_collector_shared *shared, sl_table_watch *watch,
                                   const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = shared->batching.config;
    sl_copy_driver *driver = sl_alloc(sizeof *driver);
    *driver = (sl_copy_driver){.shared = shared,
                               .config = config,
                               .watch = watch,
                               .grants = {.type = config->source_type, .source = shared->source},
                               .log = {.connector = config->name},
                               .word = checkpoints[0]->copies.snapshot_time != 0 ? "snapshot"
                                                                                 : "backfill",
                               .next_report_ms = sl_clock_ms() + REPORT_INTERVAL_MS};
    driver->copier = new_copier(driver, checkpoints);
    return driver;
}

void sl_copy_driver_free(sl_copy_driver *driver) {
    if (driver == NULL)
        return;
    sl_copier_free(driver->copier);
    sl_grant_check_free(&driver->grants);
    free(driver);
}

static void note_finished(sl_copy_driver *driver, sl_finished_table finished) {
    if (!finished.is_dropped) {
        sl_log(&driver->log, SL_LOG_INFO, "%s: table %s is read", driver->word, finished.table);
        return;
    }
    sl_log(&driver->log, SL_LOG_WARN,
           "%s: table %s has been dropped, renamed or taken out of the stream, so the rest of it "
           "is not read",
           driver->word, finished.table);
    sl_table_watch_forget(driver->watch, finished.table);
}

/* A task by itself has planned as it started, and that checks a snapshot's tables. */
static bool must_check_grants(const sl_connector_config *config, const sl_chunk *chunk) {
    return config->source_type->copies.settings(config->source_config).has_role &&
           (chunk->kind != SL_COPY_SNAPSHOT || config->task_count > 1);
}

/* Spanner hides the columns that a role has lost, so the read itself would succeed without them. */
static void read_if_granted(sl_copy_driver *driver, sl_chunk *chunk) {
    sl_error err;
    if (!must_check_grants(driver->config, chunk) ||
        sl_grant_check_chunk(&driver->grants, chunk, &err) == SL_OK) {
        sl_collector_read_chunk(driver->shared, chunk);
        return;
    }
    chunk->outcome = SL_CHUNK_UNREADABLE;
    chunk->obstacle = sl_strdup(err.message);
    sl_record_batch *batch = sl_record_batch_new(driver->config->sinks.count);
    *SL_PUSH(&batch->returned) = chunk;
    sl_read_state_publish(driver->shared->read_state, batch);
}

/* A slow catalogue would otherwise use up the round, and leave each chunk one message. */
static void prepare_round(sl_copy_driver *driver, sl_time time) {
    const sl_copy_ops *ops = &driver->config->source_type->copies;
    ops->prepare(driver->shared->source, time);
    if (ops->settings(driver->config->source_config).has_role)
        sl_grant_check_prepare(&driver->grants, time);
}

static void carry_out(sl_copy_driver *driver, sl_copier_orders *orders) {
    if (orders->events.all.count > 0 || orders->gate != 0) {
        sl_record_batch *batch = sl_record_batch_new(driver->config->sinks.count);
        batch->events = orders->events;
        batch->gate = orders->gate;
        orders->events = (sl_progress_events){0};
        sl_read_state_publish(driver->shared->read_state, batch);
    }
    if (orders->gate != 0 && orders->gate != SL_TIME_MAX)
        prepare_round(driver, orders->gate);
    SL_FOR_EACH (chunk, &orders->chunks)
        read_if_granted(driver, *chunk);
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
