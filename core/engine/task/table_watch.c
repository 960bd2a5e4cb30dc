#include "engine/task/table_watch.h"

#include "engine/tables/lacking_tables.h"

enum {
    /* The catalogue is reviewed when a record shows a change in it, and otherwise this seldom. */
    HEARTBEATS_PER_REVIEW = 30,
    LEAST_REVIEW_PAUSE_MS = 1000,
};

struct sl_table_watch {
    sl_collector_shared *shared;
    const sl_connector_config *config;

    /* For each sink. */
    sl_taken_tables taken[SL_MAX_SINKS];
    sl_time unreviewed_since[SL_MAX_SINKS]; /* For sl_lacking_tables_find. */

    uint64_t reviewed_revision; /* The table guard's. */
    int64_t earliest_review_ms, latest_review_ms;
};

static int64_t next_routine_review_ms(const sl_table_watch *watch) {
    int64_t heartbeat_ms = watch->config->source_type->usual_pause_ms(watch->shared->source);
    return sl_clock_ms() + HEARTBEATS_PER_REVIEW * heartbeat_ms;
}

sl_table_watch *sl_table_watch_new(sl_collector_shared *shared,
                                   const sl_checkpoint *const *checkpoints) {
    const sl_connector_config *config = shared->batching.config;
    sl_table_watch *watch = sl_alloc(sizeof *watch);
    *watch = (sl_table_watch){shared, config,
                              .reviewed_revision = sl_table_guard_revision(shared->batching.guard)};
    /* One of several tasks may have started without any planning, and so reviews at once. */
    bool was_planned = config->task_count == 1;
    for (size_t i = 0; i < config->sinks.count; i++) {
        watch->taken[i] = sl_taken_tables_copy(&checkpoints[i]->copies.taken);
        watch->unreviewed_since[i] = was_planned ? 0 : sl_checkpoint_furthest(checkpoints[i]);
    }
    if (was_planned)
        watch->latest_review_ms = next_routine_review_ms(watch);
    return watch;
}

void sl_table_watch_free(sl_table_watch *watch) {
    for (size_t i = 0; watch != NULL && i < watch->config->sinks.count; i++)
        sl_string_list_free(&watch->taken[i].names);
    free(watch);
}

void sl_table_watch_forget(sl_table_watch *watch, const char *table) {
    for (size_t i = 0; i < watch->config->sinks.count; i++)
        sl_taken_tables_forget(&watch->taken[i], table);
    watch->latest_review_ms = 0;
}

/* Reviews copies of the sinks' taken tables, in a batch that would tell the sinks of them. */
static sl_status review_all(const sl_table_watch *watch, sl_record_batch *batch,
                            sl_string_list *lacking, sl_error *err) {
    const sl_connector_config *config = watch->config;
    SL_AUTO(sl_table_survey_free) sl_table_survey survey = {0};
    SL_TRY(config->source_type->copies.survey(watch->shared->source, 0, &survey, err));
    sl_table_inquiry inquiry = {config, watch->shared->source, .survey = &survey};
    batch->taken = sl_alloc(config->sinks.count * sizeof *batch->taken);
    for (size_t i = 0; i < config->sinks.count; i++) {
        batch->taken[i] = sl_taken_tables_copy(&watch->taken[i]);
        SL_TRY(sl_lacking_tables_find(&inquiry, &config->sinks.items[i], watch->unreviewed_since[i],
                                      &batch->taken[i], &lacking[i], err));
    }
    return SL_OK;
}

/* False if the sinks know all this already. */
static bool adopt(sl_table_watch *watch, const sl_taken_tables *taken,
                  const sl_string_list *lacking) {
    bool has_changed = false;
    for (size_t i = 0; i < watch->config->sinks.count; i++) {
        sl_lacking_tables_warn(watch->config, &watch->config->sinks.items[i], &lacking[i]);
        has_changed |= !sl_taken_tables_equal(&watch->taken[i], &taken[i]);
        sl_string_list_free(&watch->taken[i].names);
        watch->taken[i] = sl_taken_tables_copy(&taken[i]);
        watch->unreviewed_since[i] = 0;
    }
    return has_changed;
}

static bool is_review_due(const sl_table_watch *watch, uint64_t revision) {
    const sl_connector_config *config = watch->config;
    int64_t now_ms = sl_clock_ms();
    return !config->source_type->is_bounded(config->source_config) &&
           now_ms >= watch->earliest_review_ms &&
           (now_ms >= watch->latest_review_ms || revision != watch->reviewed_revision);
}

bool sl_table_watch_review(sl_table_watch *watch) {
    const sl_connector_config *config = watch->config;
    uint64_t revision = sl_table_guard_revision(watch->shared->batching.guard);
    if (!is_review_due(watch, revision))
        return false;
    sl_record_batch *batch = sl_record_batch_new(config->sinks.count);
    sl_string_list lacking[SL_MAX_SINKS] = {0};
    sl_error err;
    sl_status status = review_all(watch, batch, lacking, &err);
    watch->earliest_review_ms = sl_clock_ms() + LEAST_REVIEW_PAUSE_MS;
    if (status != SL_RETRY) {
        watch->latest_review_ms = next_routine_review_ms(watch);
        watch->reviewed_revision = revision;
    }
    if (status != SL_OK)
        sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_DEBUG,
               "the tables were not reviewed: %s", err.message);

    bool must_plan = false;
    for (size_t i = 0; status == SL_OK && i < config->sinks.count; i++)
        must_plan |=
            lacking[i].count > 0 &&
            config->source_type->copies.settings(config->source_config).backfills_by_itself;
    if (status == SL_OK && !must_plan && adopt(watch, batch->taken, lacking))
        sl_read_state_publish(watch->shared->read_state, batch);
    else
        sl_record_batch_free(batch);
    for (size_t i = 0; i < config->sinks.count; i++)
        sl_string_list_free(&lacking[i]);
    return must_plan;
}
