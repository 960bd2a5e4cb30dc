#include "engine/recovery/rescale.h"

#include "checkpoint/codec.h"
#include "checkpoint/task_merge.h"
#include "engine/recovery/copy_planning.h"
#include "engine/recovery/sealing.h"
#include "engine/recovery/staged_output.h"
#include "engine/recovery/startup_review.h"

/* What stays a task's own through a rescaling. */
typedef struct task_sink_state {
    sl_buffer note;
    bool has_staged_output;
} task_sink_state;

typedef struct rescaling {
    const sl_connector_config *config;
    uint32_t old_count; /* Grows as checkpoints tell of more tasks. */
    sl_task_merge merge;
    SL_VECTOR(task_sink_state) kept; /* By task, then sink. */
} rescaling;

static void rescaling_free(rescaling *self) {
    sl_task_merge_free(&self->merge);
    SL_FOR_EACH (each, &self->kept)
        sl_buffer_free(&each->note);
    free(self->kept.items);
}

/* A task that starts from here on waits. One that started before is fenced next. */
static sl_status bar_others(const sl_startup *first, sl_error *err) {
    SL_AUTO(sl_store_batch_free) sl_store_batch batch = {0};
    SL_FOR_EACH (saved, &first->saved.sinks) {
        sl_checkpoint *stored = sl_resume_find(&first->resume_sinks, saved->name)->stored;
        stored->header.must_rescale = true;
        sl_checkpoint_encode_header(
            stored,
            sl_store_batch_add(&batch, (sl_store_update){.sink = saved->name,
                                                         .note = sl_buffer_bytes(&saved->note)}));
    }
    return batch.count > 0
               ? sl_store_commit(first->store, first->config->name, batch.items, batch.count, err)
               : SL_OK;
}

static sl_status fence(const sl_startup *first, uint32_t task, sl_error *err) {
    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    sl_claim claim = {.connector = first->config->name,
                      .task = task,
                      .interrupted = &first->task_events->stopping};
    return task > 0 ? sl_store_claim(first->store, &claim, &claimed, err) : SL_OK;
}

static sl_status settle_sink(rescaling *self, sl_startup *old, size_t index, sl_error *err) {
    const sl_checkpoint *stored = old->resume_sinks.items[index].stored;
    if (old->config->task >= self->config->task_count)
        SL_TRY(sl_staged_output_finish_sink(old, index, err));
    task_sink_state *kept = SL_PUSH(&self->kept);
    *kept =
        (task_sink_state){.has_staged_output = stored != NULL && stored->header.has_staged_output};
    sl_buffer_add(&kept->note, old->notes[index]);
    /* Opening fences the old writer, and gives what it has committed. */
    bool is_retired = stored != NULL && stored->header.generation == 0;
    return self->config->sinks.items[index].delivery == SL_TRANSACTIONAL && !is_retired
               ? sl_sink_open(&old->sinks[index], err)
               : SL_OK;
}

static sl_status collect(rescaling *self, sl_startup *first, uint32_t task, sl_error *err) {
    sl_connector_config config = sl_connector_config_for(self->config, task);
    SL_AUTO(sl_startup_free)
    sl_startup old = {.config = &config, .store = first->store, .task_events = first->task_events};
    SL_TRY(fence(first, task, err));
    SL_TRY(sl_startup_take_over(&old, err));
    for (size_t i = 0; i < config.sinks.count; i++)
        SL_TRY(settle_sink(self, &old, i, err));
    SL_TRY(sl_startup_read_restored(&old, err));
    SL_AUTO(sl_entries_free) sl_entries tables = {0};
    sl_known_tables_encode(&old.known, 0, &tables);
    sl_known_tables_merge(&first->known, &tables);
    SL_TRY(sl_task_merge_add(&self->merge, &old.resume_sinks, err));
    self->old_count = SL_MAX(self->old_count, SL_MIN(self->merge.tasks, SL_MAX_TASKS));
    return SL_OK;
}

/* Gives each sink the checkpoint that all tasks start from. */
static sl_status choose(rescaling *self, sl_startup *first, sl_error *err) {
    const sl_connector_config *config = self->config;
    sl_resume_sinks *sinks = &self->merge.sinks;
    SL_TRY(sl_resume_check_source(sinks, config->source_identity,
                                  config->source_type->identity_settings, err));
    SL_TRY(sl_resume_choose(sinks, config->source_identity, err));
    const sl_checkpoint *chosen = sinks->items[0].chosen;
    first->is_first = chosen == NULL || chosen->header.is_reset;
    for (size_t i = 0; !first->is_first && i < config->sinks.count; i++) {
        SL_TRY(sl_sealing_check_unlocked(sinks->items[i].chosen, err));
        if (sinks->items[i].origin == SL_RESUME_COPIED)
            sl_startup_log_copy(first, &sinks->items[i]);
    }
    SL_TRY(sl_startup_open_source(first, err));
    SL_TRY(sl_startup_review_source(first, err));
    SL_TRY(sl_startup_review_tables(first, err));
    if (first->is_first)
        SL_TRY(sl_startup_begin(first, sinks, err));
    return sl_copy_planning_run(first, sinks, err);
}

/* A task that is gone gets an empty one of generation 0, for the sake of its sink's note. */
static sl_checkpoint *share_for(const rescaling *self, uint32_t task, size_t sink) {
    const sl_checkpoint *merged = self->merge.sinks.items[sink].chosen;
    bool goes_on = task < self->config->task_count;
    sl_checkpoint *share = goes_on ? sl_checkpoint_copy(merged)
                                   : sl_checkpoint_begin(&(sl_beginning){.has_stream = true});
    /* Only in a snapshot does another task need to know which rows are pending. */
    if (task > 0 && share->copies.snapshot_time == 0)
        sl_copies_forget(&share->copies);
    share->header.generation = goes_on ? merged->header.generation : 0;
    share->header.is_reset = !goes_on;
    share->header.assignment_epoch = self->merge.assignment_epoch;
    share->header.tasks = self->config->task_count;
    share->header.source = sl_strdup(merged->header.source);
    share->header.sink_type = sl_strdup(merged->header.sink_type);
    share->header.sinks = sl_string_list_copy(&merged->header.sinks);
    return share;
}

/* Former sinks' checkpoints stay with the tasks that wrote them, until such a sink is put back. */
static sl_status assign_partitions(rescaling *self, const sl_startup *first, sl_error *err) {
    const sl_connector_config *config = self->config;
    self->merge.assignment_epoch = sl_generation_after(self->merge.assignment_epoch);
    SL_AUTO(sl_store_batch_free) sl_store_batch batch = {0};
    for (uint32_t task = 0; task < SL_MAX(self->old_count, config->task_count); task++) {
        for (size_t i = 0; i < config->sinks.count; i++) {
            const task_sink_state *kept = task < self->old_count
                                              ? &self->kept.items[task * config->sinks.count + i]
                                              : &(task_sink_state){0};
            SL_AUTO(sl_checkpoint_free) sl_checkpoint *share = share_for(self, task, i);
            share->header.has_staged_output = kept->has_staged_output;
            sl_store_update update = {.task = task,
                                      .sink = config->sinks.items[i].name,
                                      .replaces_all = true,
                                      .note = sl_buffer_bytes(&kept->note)};
            sl_startup_encode(first, share, sl_store_batch_add(&batch, update));
        }
    }
    return sl_store_commit(first->store, config->name, batch.items, batch.count, err);
}

sl_status sl_rescale(sl_startup *first, sl_error *err) {
    const sl_connector_config *config = first->config;
    SL_AUTO(rescaling_free)
    rescaling self = {config, .old_count = SL_MAX(first->saved.task_count, 1)};
    /* Before anything is disturbed. */
    SL_TRY(sl_resume_check_source(&first->resume_sinks, config->source_identity,
                                  config->source_type->identity_settings, err));
    SL_TRY(bar_others(first, err));
    for (uint32_t task = 0; task < self.old_count; task++)
        SL_TRY(collect(&self, first, task, err));
    SL_TRY(choose(&self, first, err));
    SL_TRY(assign_partitions(&self, first, err));
    sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_INFO,
           "assigned the partitions to %u task%s", config->task_count,
           config->task_count > 1 ? "s" : "");
    return SL_OK;
}
