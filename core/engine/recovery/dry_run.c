#include "engine/recovery/dry_run.h"

#include "base/text/quantity.h"
#include "engine/recovery/copy_planning.h"
#include "engine/recovery/first_attempt.h"
#include "engine/recovery/startup_review.h"

typedef struct checker {
    sl_startup startup;
    sl_dry_run_reporter *report;
    void *context;
    sl_error err;
    bool all_passed;
} checker;

static bool passed(checker *self, sl_status status) {
    if (status != SL_OK) {
        self->report(self->context, status, self->err.message);
        self->all_passed = false;
    }
    return status == SL_OK;
}

/* Frees the text. */
static void report_success(checker *self, char *text) {
    self->report(self->context, SL_OK, text);
    free(text);
}

static void check_sink(checker *self, sl_sink_handle *sink) {
    const sl_sink_config *config = sink->config;
    if (passed(self, sl_sink_check(sink, &self->err)))
        report_success(self,
                       sl_format("sink \"%s\": %s, %s once%s", config->name, config->type,
                                 config->delivery == SL_AT_LEAST_ONCE ? "at least" : "exactly",
                                 config->plugin->table.check == NULL
                                     ? " (the plugin has no check of its own)"
                                     : ""));
}

static void check_position(checker *self) {
    sl_startup *startup = &self->startup;
    const sl_source_type *type = startup->config->source_type;
    if (!passed(self, sl_first_attempt_find(startup->config, startup->store,
                                            &startup->first_attempt, &self->err)) ||
        !passed(self, sl_startup_choose(startup, &self->err)) ||
        !passed(self, sl_copy_planning_run(startup, &startup->resume_sinks, &self->err)))
        return;

    sl_time low_watermark = sl_resume_low_watermark(&startup->resume_sinks);
    sl_time snapshot_time = startup->resume_sinks.items[0].chosen->copies.snapshot_time;
    if (!passed(self, type->check_position(startup->source, low_watermark, &self->err)))
        return;
    int64_t left_ms = sl_startup_retention_left_ms(startup, low_watermark);
    sl_duration_text left = sl_duration_format(left_ms == SL_NEVER ? 0 : left_ms);
    if (left_ms == SL_NEVER)
        report_success(self, sl_strdup(startup->is_first ? "would make its first pass"
                                                         : "would go on from its stored position"));
    else if (snapshot_time != 0)
        report_success(self, sl_format("would %s the snapshot at %s",
                                       startup->is_first ? "take" : "go on with",
                                       sl_time_format(snapshot_time).text));
    else
        report_success(self, sl_format("%s %s, which is retained for another %s",
                                       startup->is_first ? "would start at" : "would go on from",
                                       sl_time_format(low_watermark).text, left.text));
}

static void check_all(checker *self) {
    sl_startup *startup = &self->startup;
    if (!passed(self, sl_startup_load(startup, 1, &self->err)))
        return;
    if (passed(self, sl_startup_open_source(startup, &self->err)))
        report_success(self, startup->config->source_type->describe(startup->source));
    bool is_reviewed =
        startup->source != NULL && passed(self, sl_startup_review_source(startup, &self->err));
    for (size_t i = 0; i < startup->config->sinks.count; i++) {
        check_sink(self, &startup->sinks[i]);
        /* Only a plugin's check can give its checkpoint without being opened. */
        if (startup->config->sinks.items[i].plugin->table.check == NULL)
            startup->resume_sinks.items[i].transactional = false;
    }
    if (passed(self, sl_startup_read_restored(startup, &self->err)) && is_reviewed)
        passed(self, sl_startup_review_tables(startup, &self->err));
    if (self->all_passed)
        check_position(self);
}

bool sl_dry_run_connector(const sl_connector_config *config, sl_store *store,
                          sl_dry_run_reporter *report, void *context) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    checker self = {.startup = {.config = config,
                                .store = store,
                                .task_events = &task_events,
                                .is_trial = true},
                    .report = report,
                    .context = context,
                    .all_passed = true};
    check_all(&self);
    sl_startup_free(&self.startup);
    return self.all_passed;
}
