#include "engine/sink/sink_runner.h"

#include "base/os/clock.h"
#include "checkpoint/codec.h"
#include "checkpoint/join.h"
#include "state/schema_store.h"

enum { HURRIED_INTERVAL_MS = 50 };

struct sl_sink_runner {
    sl_sink_runner_setup setup;
    pthread_t thread;

    /* The thread's own. */
    sl_checkpoint *checkpoint;
    sl_buffer saved_note;
    SL_VECTOR(bool) is_new;
    size_t schemas_kept;
    uint64_t tables_revision;
    sl_tally tally;
};

static sl_status save(sl_sink_runner *runner, const sl_entries *changes, sl_bytes note,
                      sl_error *err) {
    sl_store_update update = {.task = runner->setup.connector->task,
                              .sink = runner->setup.sink->config->name,
                              .entries = changes,
                              .note = note};
    if (sl_store_commit(runner->setup.store, runner->setup.connector->name, &update, 1, err) !=
        SL_OK)
        return sl_wrap(err, "save the position of sink \"%s\"", update.sink);
    return SL_OK;
}

/* A sink that keeps its own checkpoint could go on without state_dir, and the letters in it. */
static void note_dead_letters(sl_sink_runner *runner) {
    const sl_sink_handle *sink = runner->setup.sink;
    sl_checkpoint_header *header = &runner->checkpoint->header;
    if (!header->kept_by_sink || sink->config->dead_letter_path != NULL)
        header->letters_since = 0;
    else if (sink->dead_letters > 0 &&
             (header->letters_since == 0 || sink->oldest_letter < header->letters_since))
        header->letters_since = sink->oldest_letter;
}

/* The order is the guarantee: records durable, then the position, then the records shown. */
static sl_status commit(sl_sink_runner *runner, bool last, sl_error *err) {
    sl_sink_handle *sink = runner->setup.sink;
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    /* The first commit also deletes what the sink had and the checkpoint does not. */
    SL_FOR_EACH (entry, &sink->context.restored.all)
        if (entry->value.data != NULL)
            sl_entries_put(&changes, entry->key, (sl_bytes){0});
    sl_entries_free(&sink->context.restored);
    SL_AUTO(sl_entries_free) sl_entries tables = {0};
    sl_table_guard_encode(runner->setup.guard, &runner->tables_revision, &tables);
    sl_checkpoint_put_tables(runner->checkpoint, &tables);
    note_dead_letters(runner);
    sl_checkpoint_encode_changes(runner->checkpoint, &changes);

    sl_bytes note;
    SL_TRY(sl_sink_flush(sink, &changes, runner->checkpoint->low_watermark, last, &note, err));
    if (changes.all.count > 0 || !sl_bytes_equal(note, sl_buffer_bytes(&runner->saved_note))) {
        SL_TRY(save(runner, &changes, note, err));
        runner->saved_note.size = 0;
        sl_buffer_add(&runner->saved_note, note);
        /* Whoever sees the watermark pass a record must find it counted. */
        sl_tally_commit(&runner->tally, sink->context.metrics, sink->config->name);
        atomic_store(&runner->setup.progress->low_watermark, runner->checkpoint->low_watermark);
        atomic_store(&runner->setup.progress->rows, runner->checkpoint->rows_passed);
    }
    return sl_sink_publish(sink, err);
}

static sl_status finish(sl_sink_runner *runner, sl_error *err) {
    SL_TRY(commit(runner, true, err));
    if (!runner->checkpoint->header.has_staged_output)
        return SL_OK;
    runner->checkpoint->header.has_staged_output = false;
    SL_AUTO(sl_entries_free) sl_entries header = {0};
    sl_checkpoint_encode_header(runner->checkpoint, &header);
    return save(runner, &header, sl_buffer_bytes(&runner->saved_note), err);
}

/* Before any record can show a fingerprint, its schema can be looked up. */
static sl_status keep_new_schemas(sl_sink_runner *runner, sl_error *err) {
    for (const sl_schema *schema;
         (schema = sl_schema_cache_at(runner->setup.schemas, runner->schemas_kept)) != NULL;
         runner->schemas_kept++) {
        SL_AUTO_FREE char *directory = sl_worker_schema_directory(runner->setup.connector->worker);
        if (directory != NULL && sl_schema_store_keep(directory, schema, err) != SL_OK)
            return sl_wrap(err, "keep a schema in schema_path");
    }
    return SL_OK;
}

/* Hands the records that could not be encoded to on_error, and takes them out of the list. */
static sl_status refuse_unreadable(sl_sink_runner *runner, const sl_record_batch *batch,
                                   sl_encoded_list *records, sl_error *err) {
    sl_sink_handle *sink = runner->setup.sink;
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++) {
        if (!records->items[i].is_unreadable) {
            records->items[kept++] = records->items[i];
            continue;
        }
        sl_record record;
        sl_host_table.batch_record(&(sl_batch){batch, records}, i, &record, sizeof record);
        const char *reason = batch->bytes.data + records->items[i].reason.offset;
        if (sl_host_table.refuse(&sink->context, &record, sizeof record, reason, err) != SL_OK)
            return sl_wrap(err, "sink \"%s\"", sink->config->name);
    }
    records->count = kept;
    return SL_OK;
}

/* The checkpoint runs ahead of the sink here, but after a failure it is never committed. */
static sl_status deliver(sl_sink_runner *runner, sl_record_batch *batch, sl_error *err) {
    if (batch->peer_checkpoint != NULL)
        sl_checkpoint_join(runner->checkpoint, batch->peer_checkpoint);
    SL_TRY(keep_new_schemas(runner, err));
    while (runner->is_new.count < batch->events.all.count)
        *SL_PUSH(&runner->is_new) = false;
    SL_TRY(sl_checkpoint_apply(runner->checkpoint, &batch->events, runner->is_new.items, err));

    sl_encoded_list *records = &batch->sinks[runner->setup.index];
    size_t kept = 0;
    bool has_unreadable = false;
    for (size_t i = 0; i < records->count; i++) {
        has_unreadable |= records->items[i].is_unreadable;
        if (runner->is_new.items[records->items[i].event] && kept++ != i)
            records->items[kept - 1] = records->items[i];
    }
    records->count = kept;
    sl_tally_add(&runner->tally, records);
    if (SL_UNLIKELY(has_unreadable))
        SL_TRY(refuse_unreadable(runner, batch, records, err));
    return records->count > 0 ? sl_sink_write(runner->setup.sink, &(sl_batch){batch, records}, err)
                              : SL_OK;
}

/* Until the next commit. A record that just missed this one waits through it and through the next,
 * which should end within the interval. But commits may not crowd out the writing. */
static int64_t rest_ms(int64_t interval_ms, int64_t commit_took_ms) {
    return SL_MAX(interval_ms - 2 * commit_took_ms, interval_ms / 2);
}

static sl_status run(sl_sink_runner *runner, sl_error *err) {
    const sl_sink_runner_setup *setup = &runner->setup;
    int64_t interval_ms = setup->sink->config->commit_interval_ms;
    /* Of the time allowed for stopping, the first part is for what is queued and the last for
     * closing. What stays in the queue is read again by the next run. */
    int64_t timeout_ms = setup->connector->worker->shutdown_timeout_ms;
    int64_t drain_ms = timeout_ms / 5;
    atomic_store(&setup->sink->context.interrupt_after_ms, timeout_ms - timeout_ms / 5);

    SL_TRY(commit(runner, false, err));
    int64_t committed_ms = sl_clock_ms(), commit_ms = committed_ms + interval_ms;
    for (bool ended = false; !ended && !sl_task_events_closing_for(setup->task_events, drain_ms);) {
        sl_record_batch *batch = sl_queue_peek(setup->queue, setup->index, commit_ms, &ended);
        if (batch != NULL) {
            SL_TRY(deliver(runner, batch, err));
            if (batch->ends_page && setup->sink->config->delivery == SL_AT_LEAST_ONCE)
                commit_ms = 0;
            /* Other tasks see only what is committed. */
            if (batch->unblocks_partitions && setup->connector->task_count > 1)
                commit_ms = SL_MIN(commit_ms, committed_ms + HURRIED_INTERVAL_MS);
            sl_queue_pass(setup->queue, setup->index);
        }
        if (!ended && (setup->sink->context.flush_requested || sl_clock_ms() >= commit_ms)) {
            int64_t started_ms = sl_clock_ms();
            SL_TRY(commit(runner, false, err));
            committed_ms = sl_clock_ms();
            commit_ms = committed_ms + rest_ms(interval_ms, committed_ms - started_ms);
        }
    }
    return finish(runner, err);
}

static void *run_thread(void *argument) {
    sl_sink_runner *runner = argument;
    sl_error err;
    if (run(runner, &err) != SL_OK)
        sl_task_events_fail(runner->setup.task_events, &err);
    atomic_store(&runner->setup.progress->is_done, true);
    sl_task_events_nudge(runner->setup.task_events);
    return NULL;
}

sl_sink_runner *sl_sink_runner_start(sl_sink_runner_setup setup, sl_checkpoint *checkpoint) {
    sl_sink_runner *runner = sl_alloc(sizeof *runner);
    *runner = (sl_sink_runner){.setup = setup, .checkpoint = checkpoint};
    atomic_store(&setup.progress->low_watermark, checkpoint->low_watermark);
    /* The first commit is the whole checkpoint, which a transactional sink may not have yet. */
    checkpoint->header.kept_by_sink = setup.sink->config->delivery == SL_TRANSACTIONAL;
    checkpoint->header.has_staged_output = setup.sink->config->delivery == SL_STAGED;
    sl_checkpoint_mark_unsaved(checkpoint);
    sl_metrics_forget_refusals(setup.sink->context.metrics, setup.sink->config->name);
    runner->thread = sl_thread_start("sl-sink", run_thread, runner);
    return runner;
}

void sl_sink_runner_join(sl_sink_runner *runner) {
    pthread_join(runner->thread, NULL);
    sl_checkpoint_free(&runner->checkpoint);
    sl_buffer_free(&runner->saved_note);
    sl_tally_free(&runner->tally);
    free(runner->is_new.items);
    free(runner);
}
