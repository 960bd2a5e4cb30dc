#include "engine/task/stamp_driver.h"

/* Reading the catalogue takes at most a twentieth of the thread's time. */
enum { LEAST_SURVEY_PAUSE_MS = 1000, REST_PER_WORK = 19 };

sl_stamp_driver sl_stamp_driver_make(sl_collector_shared *shared) {
    const sl_connector_config *config = shared->batching.config;
    sl_stamp_driver driver = {.shared = shared};
    bool sends_stamps = config->task == 0 && shared->batching.snapshots == NULL;
    for (size_t i = 0; config->replay == NULL && i < config->sinks.count; i++) {
        const sl_sink_config *sink = &config->sinks.items[i];
        int64_t interval_ms = sl_format_stamp_interval_ms(&sink->format_config);
        if (interval_ms == 0)
            continue;
        driver.stampers[i] = sl_stamper_new(&shared->batching, sink, shared->tables);
        if (sends_stamps && (driver.interval_ms == 0 || interval_ms < driver.interval_ms))
            driver.interval_ms = interval_ms;
    }
    return driver;
}

void sl_stamp_driver_free(sl_stamp_driver *driver) {
    for (size_t i = 0; i < SL_COUNT(driver->stampers); i++)
        sl_stamper_free(driver->stampers[i]);
}

/* A stamp shows the names of a table and its columns, which a renamed table may be meant to hide.
 * So the guard judges each table as it would its first record. */
static sl_status guard_tables(const sl_collector_shared *shared, const sl_table_survey *survey,
                              sl_error *err) {
    uint64_t ticket = 0;
    SL_FOR_EACH (table, &survey->tables) {
        sl_change_record record = {
            .table = sl_text(table->name), .commit_time = survey->time, .columns = table->columns};
        if (table->columns.count > 0)
            SL_TRY(sl_table_guard_admit(shared->batching.guard, &record, &ticket, err));
    }
    return sl_table_guard_answer(shared->batching.guard, shared->source, err);
}

sl_status sl_stamp_driver_step(sl_stamp_driver *driver, sl_time read_low_watermark, sl_error *err) {
    /* A survey blocks, so it is not tried unless the source has just been heard from. */
    bool is_moving = read_low_watermark > driver->read_low_watermark;
    driver->read_low_watermark = read_low_watermark;
    if (driver->interval_ms == 0 || !is_moving || sl_clock_ms() < driver->next_survey_ms)
        return SL_OK;

    const sl_connector_config *config = driver->shared->batching.config;
    int64_t began_ms = sl_clock_ms();
    SL_AUTO(sl_table_survey_free) sl_table_survey survey = {0};
    sl_status status = config->source_type->copies.survey(driver->shared->source, 0, &survey, err);
    int64_t now_ms = sl_clock_ms();
    int64_t rest_ms = SL_MAX(REST_PER_WORK * (now_ms - began_ms), LEAST_SURVEY_PAUSE_MS);
    if (status != SL_OK) {
        driver->next_survey_ms = now_ms + SL_MAX(driver->interval_ms, LEAST_SURVEY_PAUSE_MS);
        sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_WARN,
               "cannot list the tables, so some may get no stamps for now: %s", err->message);
        return SL_OK;
    }
    driver->next_survey_ms = now_ms + SL_MAX(driver->interval_ms, rest_ms);
    SL_TRY(guard_tables(driver->shared, &survey, err));
    for (size_t i = 0; i < config->sinks.count; i++)
        if (driver->stampers[i] != NULL)
            sl_stamper_set_tables(driver->stampers[i], &survey);
    return SL_OK;
}
