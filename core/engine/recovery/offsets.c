#include "engine/recovery/offsets.h"

#include "base/text/time_input.h"
#include "checkpoint/scheduler.h"
#include "engine/recovery/startup.h"

sl_status sl_offsets_choose(const sl_connector_config *config, sl_store *store, bool checks_source,
                            sl_task_merge *all, sl_error *err) {
    for (uint32_t task = 0, count = 1; task < count; task++) {
        sl_connector_config of_task = sl_connector_config_for(config, task);
        SL_AUTO(sl_startup_free) sl_startup startup = {.config = &of_task, .store = store};
        SL_TRY(sl_startup_read_store(&startup, err));
        count = startup.saved.task_count;
        SL_FOR_EACH (sink, &startup.resume_sinks)
            sink->transactional = false;
        SL_TRY(sl_task_merge_add(all, &startup.resume_sinks, err));
    }
    if (checks_source)
        SL_TRY(sl_resume_check_source(&all->sinks, config->source_identity,
                                      config->source_type->identity_settings, err));
    return sl_resume_choose(&all->sinks, config->source_identity, err);
}

bool sl_offsets_have_position(const sl_task_merge *all) {
    const sl_checkpoint *chosen = all->sinks.items[0].chosen;
    return chosen != NULL && !chosen->header.is_reset;
}

sl_status sl_offsets_read(const sl_connector_config *config, sl_store *store,
                          sl_checkpoint **position, sl_error *err) {
    SL_AUTO(sl_task_merge_free) sl_task_merge all = {0};
    *position = NULL;
    SL_TRY(sl_offsets_choose(config, store, false, &all, err));
    if (!sl_offsets_have_position(&all))
        return SL_OK;
    const sl_checkpoint *chosen[SL_MAX_SINKS] = {all.sinks.items[0].chosen};
    for (size_t i = 1; i < config->sinks.count; i++)
        chosen[i] = all.sinks.items[i].chosen;
    *position = sl_scheduler_intersect(chosen, config->sinks.count);
    (*position)->header.retention_ms = chosen[0]->header.retention_ms;
    (*position)->header.start = chosen[0]->header.start;
    return SL_OK;
}

void sl_offsets_explain(const sl_connector_config *config, sl_store *store,
                        sl_string_list *sentences) {
    SL_AUTO(sl_task_merge_free) sl_task_merge all = {0};
    sl_error err;
    if (sl_offsets_choose(config, store, true, &all, &err) != SL_OK) {
        *SL_PUSH(sentences) = sl_format("It would not start: %s.", err.message);
        return;
    }
    if (!sl_offsets_have_position(&all)) {
        *SL_PUSH(sentences) =
            sl_strdup("No position is stored, so it begins where its source's settings say, "
                      "unless a sink has kept a position under this name.");
        return;
    }
    *SL_PUSH(sentences) = sl_format("It goes on from its stored position, %s, whatever start says.",
                                    sl_time_format(sl_resume_low_watermark(&all.sinks)).text);
    const sl_copy_ops *ops = &config->source_type->copies;
    bool backfills =
        ops->settings != NULL && ops->settings(config->source_config).backfills_by_itself;
    SL_FOR_EACH (sink, &all.sinks)
        if (sink->origin == SL_RESUME_COPIED)
            *SL_PUSH(sentences) =
                sl_format("Sink \"%s\" starts from the position of sink \"%s\", "
                          "%s, and %s.",
                          sink->name, sink->donor, sl_time_format(sink->chosen->low_watermark).text,
                          backfills ? "is sent the tables' rows by a backfill"
                                    : "gets no earlier rows until you ask for a backfill");
}

/* A backfill goes on from the new position, and a snapshot is given up. After a skip, a copy that
 * was finished is no longer consistent. */
static void carry_copies(const sl_checkpoint *from, sl_checkpoint *to) {
    to->copies = sl_copies_clone(&from->copies);
    to->copies.snapshot_time = 0;
    if (to->low_watermark > from->low_watermark && sl_copies_sum_up(&to->copies).running == 0)
        sl_copies_forget(&to->copies);
    sl_copies_cancel(&to->copies, true);
    if (from->unopened_seal_id != 0)
        sl_copies_cancel(&to->copies, false);
}

/* Only task 0's. The other tasks' are then of an older generation, and give way when it rescales.
 */
static sl_status replace(sl_startup *startup, sl_time time, bool is_reset, sl_error *err) {
    SL_TRY(sl_resume_check_none_stranded(&startup->resume_sinks, err));
    bool has_run = false;
    SL_FOR_EACH (sink, &startup->resume_sinks)
        has_run |= sink->stored != NULL && !sink->stored->header.is_reset;
    sl_resume_begin(&startup->resume_sinks, startup->config->source_identity,
                    &(sl_beginning){.start = time, .has_stream = true},
                    sl_generation_after(sl_resume_latest_generation(&startup->resume_sinks)));
    for (size_t i = 0; i < startup->config->sinks.count; i++) {
        sl_sink_checkpoints *sink = &startup->resume_sinks.items[i];
        sink->chosen->header.is_reset = is_reset;
        sink->chosen->header.must_rescale = startup->saved.task_count > 1;
        if (!is_reset && sink->stored != NULL)
            carry_copies(sink->stored, sink->chosen);
        else if (!is_reset && has_run)
            sl_checkpoint_start_empty(sink->chosen);
    }
    return sl_startup_save(startup, err);
}

sl_status sl_offsets_reset(const sl_connector_config *config, sl_store *store, sl_error *err) {
    SL_AUTO(sl_startup_free) sl_startup startup = {.config = config, .store = store};
    SL_TRY(sl_startup_read_store(&startup, err));
    SL_TRY(replace(&startup, 0, true, err));
    sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_WARN,
           "its position was reset through the API");
    return SL_OK;
}

static sl_status find_time(const sl_startup *startup, const char *text, sl_time *time,
                           sl_error *err) {
    const sl_source_type *type = startup->config->source_type;
    sl_time now = type->now(startup->source);
    *time = now - now % SL_MICROSECOND;
    if (sl_time_input_is(text, "earliest"))
        return type->earliest(startup->source, time, err);
    if (!sl_time_input_is(text, "now"))
        SL_TRY(sl_time_input_read(text, "\"now\", \"earliest\", or ", time, err));
    if (*time > now)
        return sl_fail(err, SL_FATAL, "%s is in the future, as Spanner's time is %s",
                       sl_time_format(*time).text, sl_time_format(now).text);
    if (type->check_position(startup->source, *time, err) == SL_FATAL)
        return sl_fail(err, SL_FATAL,
                       "the changes from %s on cannot be read, or are no longer retained; choose a "
                       "later time, or \"earliest\"",
                       sl_time_format(*time).text);
    return SL_OK;
}

static sl_status check_skips_nothing(const sl_connector_config *config, sl_store *store,
                                     sl_time time, sl_error *err) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    SL_TRY(sl_offsets_read(config, store, &position, err));
    if (position != NULL && sl_checkpoint_is_in_snapshot(position))
        return sl_fail(
            err, SL_FATAL,
            "that would skip the rest of the snapshot; say so with --skip, or \"skip\": true");
    if (position != NULL && time > position->low_watermark)
        return sl_fail(err, SL_FATAL,
                       "that would skip the changes from %s to %s for good; say so with --skip, or "
                       "\"skip\": true",
                       sl_time_format(position->low_watermark).text, sl_time_format(time).text);
    return SL_OK;
}

sl_status sl_offsets_rewind(const sl_connector_config *config, sl_store *store, sl_rewind rewind,
                            sl_time *time, sl_error *err) {
    if (config->source_type->earliest == NULL)
        return sl_fail(err, SL_FATAL,
                       "the position of a %s is no time; reset its offsets, and set where it "
                       "starts in its settings",
                       config->source_type->name);
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(sl_startup_free)
    sl_startup startup = {.config = config, .store = store, .task_events = &task_events};
    SL_TRY(sl_startup_read_store(&startup, err));
    SL_TRY(sl_startup_open_source(&startup, err));
    SL_TRY(find_time(&startup, rewind.to, time, err));
    if (!rewind.may_skip)
        SL_TRY(check_skips_nothing(config, store, *time, err));
    SL_TRY(replace(&startup, *time, false, err));
    sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_WARN,
           "its position was moved to %s through the API", sl_time_format(*time).text);
    return SL_OK;
}
