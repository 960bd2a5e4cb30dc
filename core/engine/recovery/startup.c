#include "engine/recovery/startup.h"

#include "checkpoint/codec.h"
#include "encode/format.h"
#include "engine/recovery/sealing.h"

/* A note means something only to the plugin that wrote it. */
static sl_bytes note_for(const sl_startup *startup, const sl_sink_checkpoints *resumed) {
    if (resumed->stored != NULL && strcmp(resumed->stored->header.sink_type, resumed->type) == 0)
        SL_FOR_EACH (saved, &startup->saved.sinks)
            if (strcmp(saved->name, resumed->name) == 0)
                return sl_buffer_bytes(&saved->note);
    return (sl_bytes){0};
}

static sl_status check_source(const sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    return sl_resume_check_source(&startup->resume_sinks, config->source_identity,
                                  config->source_type->identity_settings, err);
}

/* *checkpoint is NULL if there are no entries. */
static sl_status decode(sl_startup *startup, const sl_entries *entries, sl_checkpoint **checkpoint,
                        sl_error *err) {
    SL_TRY(sl_checkpoint_decode(entries, checkpoint, err));
    if (*checkpoint != NULL &&
        strcmp((*checkpoint)->header.source, startup->config->source_identity) == 0)
        sl_known_tables_merge(&startup->known, &(*checkpoint)->tables);
    return sl_sealing_unlock(*checkpoint, startup->config, err);
}

static sl_status read_saved_sink(sl_startup *startup, sl_saved_sink *saved, sl_error *err) {
    sl_sink_checkpoints *resumed = sl_resume_find(&startup->resume_sinks, saved->name);
    if (resumed == NULL) {
        resumed = SL_PUSH(&startup->resume_sinks);
        *resumed = (sl_sink_checkpoints){.name = saved->name};
    }
    SL_TRY(decode(startup, &saved->entries, &resumed->stored, err));
    if (resumed->stored == NULL)
        return sl_fail(err, SL_FATAL, "the checkpoint is gone; restore state_dir from a backup");
    sl_entries_free(&saved->entries);
    return SL_OK;
}

sl_status sl_startup_read_store(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    SL_TRY(sl_store_load(startup->store, config->name, config->task, &startup->saved, err));
    if (config->live_tables != NULL)
        sl_known_tables_merge(&startup->known, config->live_tables);
    SL_FOR_EACH (sink, &config->sinks)
        *SL_PUSH(&startup->resume_sinks) =
            (sl_sink_checkpoints){.name = sink->name,
                                  .type = sink->type,
                                  .transactional = sink->delivery == SL_TRANSACTIONAL};
    SL_FOR_EACH (saved, &startup->saved.sinks)
        if (read_saved_sink(startup, saved, err) != SL_OK)
            return sl_wrap(err, "the stored state of sink \"%s\"", saved->name);
    /* Now, since choosing a checkpoint takes `stored` away. */
    for (size_t i = 0; i < config->sinks.count; i++)
        startup->notes[i] = note_for(startup, &startup->resume_sinks.items[i]);
    return SL_OK;
}

static void make_sinks(sl_startup *startup, uint64_t epoch_step) {
    const sl_connector_config *config = startup->config;
    startup->sinks = sl_alloc(config->sinks.count * sizeof *startup->sinks);
    for (size_t i = 0; i < config->sinks.count; i++) {
        sl_sink_init(&startup->sinks[i], config, &config->sinks.items[i], startup->task_events,
                     startup->saved.epoch + epoch_step, startup->notes[i]);
        startup->sinks[i].context.metrics = startup->metrics;
    }
}

sl_status sl_startup_take_over(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    SL_TRY(sl_store_raise_epoch(startup->store, config->name, config->task, 0, err));
    SL_TRY(sl_startup_read_store(startup, err));
    make_sinks(startup, 0);
    return SL_OK;
}

sl_status sl_startup_load(sl_startup *startup, uint64_t epoch_step, sl_error *err) {
    SL_TRY(sl_startup_read_store(startup, err));
    SL_TRY(check_source(startup, err));
    make_sinks(startup, epoch_step);
    return SL_OK;
}

static void wake(void *startup) {
    sl_task_events_nudge(((sl_startup *)startup)->task_events);
}

static void report_trouble(void *startup, const char *cause) {
    sl_metrics_set_trouble(((sl_startup *)startup)->metrics, NULL, cause);
}

/* For sl_source_setup's `sink_needing_all`. Owns: the caller. */
static char *find_sink_needing_all(const sl_connector_config *config) {
    SL_FOR_EACH (sink, &config->sinks) {
        if (sink->format_config.format->mirrors_tables)
            return sl_format("sink \"%s\" has the format \"%s\"", sink->name,
                             sink->format_config.format->name);
        if (sink->traits & SL_SINK_MIRRORS_TABLES)
            return sl_format("sink \"%s\" %s", sink->name,
                             sl_format_config_gives_cells(&sink->format_config)
                                 ? "mirrors its tables"
                                 : "sends tombstones");
    }
    return NULL;
}

sl_status sl_startup_open_source(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    startup->sink_needing_all = find_sink_needing_all(config);
    sl_source_setup setup = {.config = config->source_config,
                             .sink_needing_all = startup->sink_needing_all,
                             .log = sl_connector_log_scope(config),
                             .interrupted = &startup->task_events->stopping,
                             .wake = wake,
                             .context = startup,

                             .report_trouble = report_trouble};
    SL_FOR_EACH (sink, &config->sinks)
        setup.needs |= sl_format_config_needs(&sink->format_config);
    return config->source_type->open(&setup, &startup->source, err);
}

sl_status sl_startup_read_restored(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    for (size_t i = 0; i < config->sinks.count; i++) {
        sl_sink_checkpoints *resumed = &startup->resume_sinks.items[i];
        if (resumed->transactional &&
            decode(startup, &startup->sinks[i].context.restored, &resumed->restored, err) != SL_OK)
            return sl_wrap(err, "what sink \"%s\" has committed", resumed->name);
    }
    return SL_OK;
}

void sl_startup_log_copy(const sl_startup *startup, const sl_sink_checkpoints *resumed) {
    sl_log(&(sl_log_scope){.connector = startup->config->name, .sink = resumed->name}, SL_LOG_INFO,
           "starts from the position of sink \"%s\", %s", resumed->donor,
           sl_time_format(resumed->chosen->low_watermark).text);
}

uint64_t sl_generation_after(uint64_t generation) {
    return SL_MAX(generation + 1, (uint64_t)(sl_clock_wall() / SL_MICROSECOND));
}

static sl_status check_letters_kept(const sl_sink_config *sink, const sl_sink_checkpoints *resumed,
                                    sl_error *err) {
    if (resumed->stored != NULL || resumed->restored == NULL ||
        resumed->restored->header.letters_since == 0 || sink->dead_letter_path != NULL)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "sink \"%s\" kept dead letters in a state_dir that is gone, for changes from %s "
                   "on. Restore state_dir. Or set dead_letter_path to go on without them, and send "
                   "those changes again with `spanline replay`",
                   sink->name, sl_time_format(resumed->restored->header.letters_since).text);
}

sl_status sl_startup_begin(const sl_startup *startup, sl_resume_sinks *sinks, sl_error *err) {
    const sl_checkpoint *reset = sinks->items[0].chosen;
    sl_time waited =
        startup->first_attempt != 0 ? SL_MAX(sl_clock_wall() - startup->first_attempt, 0) : 0;
    sl_beginning beginning = {0};
    sl_status status =
        startup->config->source_type->first_position(startup->source, waited, &beginning, err);
    if (status == SL_OK)
        sl_resume_begin(sinks, startup->config->source_identity, &beginning,
                        reset != NULL ? reset->header.generation + 1 : 1);
    sl_children_free(&beginning.scans);
    return status;
}

sl_status sl_startup_choose(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    for (size_t i = 0; i < config->sinks.count; i++)
        SL_TRY(check_letters_kept(&config->sinks.items[i], &startup->resume_sinks.items[i], err));
    SL_TRY(check_source(startup, err));
    SL_TRY(sl_resume_choose(&startup->resume_sinks, config->source_identity, err));
    const sl_checkpoint *chosen = startup->resume_sinks.items[0].chosen;
    startup->is_first = chosen == NULL || chosen->header.is_reset;
    if (startup->is_first)
        SL_TRY(sl_startup_begin(startup, &startup->resume_sinks, err));
    for (size_t i = 0; i < config->sinks.count; i++)
        SL_TRY(sl_sealing_check_unlocked(startup->resume_sinks.items[i].chosen, err));
    return SL_OK;
}

void sl_startup_encode(const sl_startup *startup, sl_checkpoint *checkpoint, sl_entries *entries) {
    SL_AUTO(sl_entries_free) sl_entries tables = {0};
    sl_known_tables_encode(&startup->known, 0, &tables);
    sl_checkpoint_forget_tables(checkpoint);
    sl_checkpoint_put_tables(checkpoint, &tables);
    sl_sealing_apply(checkpoint, startup->config, &startup->known);
    sl_checkpoint_encode_all(checkpoint, entries);
}

/* 0 for no end. */
static int64_t stream_retention_ms(const sl_startup *startup) {
    int64_t retention_ms = startup->config->source_type->retention_ms(startup->source);
    return retention_ms == SL_NEVER ? 0 : retention_ms;
}

sl_status sl_startup_save(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    SL_AUTO(sl_store_batch_free) sl_store_batch batch = {0};
    for (size_t i = 0; i < config->sinks.count; i++) {
        const sl_sink_checkpoints *resumed = &startup->resume_sinks.items[i];
        if (startup->source != NULL)
            resumed->chosen->header.retention_ms = stream_retention_ms(startup);
        sl_store_update update = {.task = config->task,
                                  .sink = resumed->name,
                                  .replaces_all = true,
                                  .note = startup->notes[i]};
        sl_startup_encode(startup, resumed->chosen, sl_store_batch_add(&batch, update));
    }
    return sl_store_commit(startup->store, config->name, batch.items, batch.count, err);
}

int64_t sl_startup_retention_left_ms(const sl_startup *startup, sl_time low_watermark) {
    const sl_source_type *type = startup->config->source_type;
    int64_t retention_ms = type->retention_ms(startup->source);
    int64_t age_ms = (type->now(startup->source) - low_watermark) / SL_MILLISECOND;
    return retention_ms == SL_NEVER ? SL_NEVER : SL_MAX(retention_ms - age_ms, 0);
}

void sl_startup_free(sl_startup *startup) {
    for (size_t i = 0; startup->sinks != NULL && i < startup->config->sinks.count; i++) {
        sl_sink_destroy(&startup->sinks[i]);
        free((void *)startup->sinks[i].setup.tables.items);
    }
    free(startup->sinks);
    sl_table_list_free(&startup->tables);
    sl_table_guard_free(startup->guard);
    sl_known_tables_free(&startup->known);
    if (startup->source != NULL)
        startup->config->source_type->close(startup->source);
    free(startup->sink_needing_all);
    sl_resume_sinks_free(&startup->resume_sinks);
    sl_saved_free(&startup->saved);
}
