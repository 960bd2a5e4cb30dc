#include "engine/task/opening.h"

#include "engine/recovery/copy_planning.h"
#include "engine/recovery/first_attempt.h"
#include "engine/recovery/startup_review.h"
#include "engine/recovery/task_assignment.h"

static sl_status open_sinks(sl_startup *startup, sl_error *err) {
    for (size_t i = 0; i < startup->config->sinks.count; i++) {
        SL_AUTO_FREE char *sink = sl_format("sink \"%s\"", startup->config->sinks.items[i].name);
        sl_metrics_set_opening(startup->metrics, sink);
        SL_TRY(sl_sink_open(&startup->sinks[i], err));
    }
    return SL_OK;
}

static sl_status start_up(sl_startup *startup, sl_store *store, sl_error *err) {
    const sl_connector_config *config = startup->config;
    sl_metrics_set_opening(startup->metrics, "its stored state");
    SL_TRY(sl_first_attempt_find(config, store, &startup->first_attempt, err));
    SL_TRY(sl_task_assignment_enter(startup, store, err));
    SL_TRY(sl_store_raise_epoch(startup->store, config->name, config->task, 0, err));
    SL_TRY(sl_startup_load(startup, 0, err));
    sl_metrics_set_opening(startup->metrics, "its source");
    SL_TRY(sl_startup_open_source(startup, err));
    SL_TRY(sl_startup_review_source(startup, err));
    SL_TRY(open_sinks(startup, err));
    sl_metrics_set_opening(startup->metrics, "its position in the source");
    SL_TRY(sl_startup_read_restored(startup, err));
    SL_TRY(sl_startup_review_tables(startup, err));
    SL_TRY(sl_startup_choose(startup, err));
    if (config->task_count == 1)
        SL_TRY(sl_copy_planning_run(startup, &startup->resume_sinks, err));
    /* Until this is saved, a worker that has lost the task may have come this far. */
    SL_TRY(sl_startup_save(startup, err));
    SL_TRY(sl_first_attempt_forget(config, startup->store, err));
    return sl_task_assignment_confirm(startup, err);
}

/* Owns: the caller. */
static char *describe_start(const sl_startup *startup) {
    sl_time snapshot_time = startup->resume_sinks.items[0].chosen->copies.snapshot_time;
    /* A source of scans alone has no time to start at: it would pass for its bookmark. */
    if (startup->config->source_type->partitions.open == NULL)
        return sl_strdup(startup->is_first ? "starting its first pass"
                                           : "going on from the stored position");
    if (snapshot_time != 0)
        return sl_format("%s snapshot at %s",
                         startup->is_first ? "starting with a" : "going on with the",
                         sl_time_format(snapshot_time).text);
    return sl_format("%s %s",
                     startup->is_first ? "starting at" : "going on from the stored position,",
                     sl_time_format(sl_resume_low_watermark(&startup->resume_sinks)).text);
}

static void log_start(const sl_startup *startup) {
    sl_log_scope log = sl_connector_log_scope(startup->config);
    SL_AUTO_FREE char *source = startup->config->source_type->describe(startup->source);
    SL_AUTO_FREE char *start = describe_start(startup);
    sl_log(&log, SL_LOG_INFO, "reading %s, %s", source, start);
    SL_FOR_EACH (resumed, &startup->resume_sinks) {
        sl_log_scope sink = {.connector = log.connector, .sink = resumed->name};
        if (resumed->origin == SL_RESUME_COPIED)
            sl_startup_log_copy(startup, resumed);
        else if (resumed->type == NULL && resumed->has_staged_output)
            sl_log(&sink, SL_LOG_WARN,
                   "was removed without a clean stop; its last changes stay unfinished until it is "
                   "put back");
    }
}

sl_status sl_opening_run(sl_startup *startup, sl_store *store, sl_error *err) {
    sl_status status = start_up(startup, store, err);
    sl_metrics_set_opening(startup->metrics, NULL);
    if (status == SL_OK)
        log_start(startup);
    else if (startup->store != NULL)
        sl_first_attempt_remember(startup->config, startup->store, startup->first_attempt);
    return status;
}

void sl_opening_undo(sl_startup *startup) {
    sl_startup_free(startup);
    sl_metrics_clear_troubles(startup->metrics);
    sl_store_release(&startup->store);
}

sl_time sl_opening_find_end(const sl_startup *startup) {
    const sl_connector_config *config = startup->config;
    const sl_checkpoint *first = startup->resume_sinks.items[0].chosen;
    if (!sl_connector_copies_tables(config) || first->copies.snapshot_time != 0 ||
        !config->source_type->copies.settings(config->source_config).ends_with_snapshot)
        return config->source_type->end(config->source_config);
    return SL_MAX(first->copies.consistent_at, sl_resume_low_watermark(&startup->resume_sinks) - 1);
}
