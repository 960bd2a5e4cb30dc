#include "engine/sink/sink_runner.h"

#include "base/os/clock.h"
#include "base/os/file.h"
#include "checkpoint/codec.h"
#include "checkpoint/join.h"
#include "engine/sink/admission.h"
#include "state/schema_store.h"

enum { HURRIED_INTERVAL_MS = 50, GATED_INTERVAL_MS = 200 };
/* For a record's way to the sink and from there to a consumer: a part of the interval. */
enum { TRANSIT_PARTS = 20, MAX_TRANSIT_MS = 50 };

struct sl_sink_runner {
    sl_sink_runner_setup setup;
    pthread_t thread;

    sl_monitor monitor; /* Guards the summary. */
    sl_copy_summary copies;

    /* The thread's own. */
    sl_checkpoint *checkpoint;
    sl_buffer saved_note;
    sl_admission admission;
    size_t schemas_kept;
    uint64_t tables_revision;
    sl_tally tally;
    bool has_uncommitted_stamps;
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

static void show_progress(sl_sink_runner *runner) {
    const sl_checkpoint *checkpoint = runner->checkpoint;
    sl_sink_progress *progress = runner->setup.progress;
    atomic_store(&progress->low_watermark, sl_checkpoint_reported_low_watermark(checkpoint));
    atomic_store(&progress->rows, checkpoint->rows_passed);
    atomic_store(&progress->awaits_gate, sl_gate_should_close(checkpoint));
    SL_LOCKED(&runner->monitor);
    runner->copies = sl_copies_sum_up(&checkpoint->copies);
}

/* Stamps move no position, but a transactional sink takes no entries to mean no records. */
static void account_for_stamps(sl_sink_runner *runner, sl_entries *changes) {
    if (runner->has_uncommitted_stamps && runner->checkpoint->header.kept_by_sink &&
        changes->all.count == 0) {
        runner->checkpoint->header.commits++;
        sl_checkpoint_encode_header(runner->checkpoint, changes);
    }
    runner->has_uncommitted_stamps = false;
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
    SL_TRY(sl_admission_catch_up(&runner->admission, err));
    sl_checkpoint_encode_changes(runner->checkpoint, &changes);
    account_for_stamps(runner, &changes);

    sl_commit_times times = {sl_checkpoint_reported_low_watermark(runner->checkpoint), 0};
    if (runner->setup.connector->source_type->has_transactions)
        times.watermark = sl_checkpoint_watermark(runner->checkpoint);
    sl_bytes note;
    SL_TRY(sl_sink_flush(sink, &changes, times, last, &note, err));
    if (changes.all.count > 0 || !sl_bytes_equal(note, sl_buffer_bytes(&runner->saved_note))) {
        SL_TRY(save(runner, &changes, note, err));
        runner->saved_note.size = 0;
        sl_buffer_add(&runner->saved_note, note);
        /* Whoever sees the watermark pass a record must find it counted. */
        sl_tally_commit(&runner->tally, sink->context.metrics, sink->config->name);
        show_progress(runner);
    }
    return sl_sink_publish(sink, err);
}

static sl_status finish(sl_sink_runner *runner, sl_error *err) {
    /* A clean stop leaves exact positions, in a format that earlier versions read. */
    runner->checkpoint->least_for_quiet = SIZE_MAX;
    /* Such a sink learns only from the next flush that a watermark is saved, and may be told. */
    if (runner->setup.sink->config->delivery == SL_AT_LEAST_ONCE)
        SL_TRY(commit(runner, false, err));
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

static sl_status write_records(void *context, const sl_record_batch *batch,
                               sl_encoded_list *records, sl_error *err) {
    sl_sink_runner *runner = context;
    if (SL_UNLIKELY(runner->setup.stamper != NULL))
        sl_stamper_fill_in(runner->setup.stamper, &batch, &records);
    sl_tally_add(&runner->tally, records);
    bool has_unreadable = false;
    SL_FOR_EACH (record, records)
        has_unreadable |= record->is_unreadable;
    if (SL_UNLIKELY(has_unreadable))
        SL_TRY(refuse_unreadable(runner, batch, records, err));
    return records->count > 0 ? sl_sink_write(runner->setup.sink, &(sl_batch){batch, records}, err)
                              : SL_OK;
}

static sl_status write_released(void *runner, sl_record_batch *batch, sl_error *err) {
    return write_records(runner, batch, &batch->sinks[0], err);
}

/* The checkpoint runs ahead of the sink here, but after a failure it is never committed. */
static sl_status deliver(sl_sink_runner *runner, sl_record_batch *batch, sl_error *err) {
    SL_TRY(keep_new_schemas(runner, err));
    sl_encoded_list *records = &batch->sinks[runner->setup.index];
    if (sl_admission_sift(&runner->admission, batch, records, err) != SL_OK)
        return sl_wrap(err, "sink \"%s\"", runner->setup.sink->config->name);
    SL_TRY(sl_piece_encoder_expand(runner->admission.setup.pieces, batch, records->items,
                                   records->count, write_records, runner, err));

    sl_copies *copies = &runner->checkpoint->copies;
    if (batch->peer_checkpoint != NULL)
        sl_checkpoint_join(runner->checkpoint, batch->peer_checkpoint);
    if (batch->taken != NULL)
        sl_copies_set_taken(copies, &batch->taken[runner->setup.index]);
    copies->gate = SL_MAX(copies->gate, batch->gate);
    return sl_admission_release(&runner->admission, write_released, runner, err);
}

static sl_status write_stamps(void *context, sl_record_batch *batch, sl_error *err) {
    sl_sink_runner *runner = context;
    SL_TRY(keep_new_schemas(runner, err));
    runner->has_uncommitted_stamps = true;
    return sl_sink_write(runner->setup.sink, &(sl_batch){batch, &batch->sinks[0]}, err);
}

/* Any commit but the last. */
static sl_status commit_and_stamp(sl_sink_runner *runner, sl_error *err) {
    SL_TRY(commit(runner, false, err));
    sl_stamper *stamper = runner->setup.stamper;
    return stamper != NULL
               ? sl_stamper_follow_commit(stamper, runner->checkpoint, write_stamps, runner, err)
               : SL_OK;
}

/* Other tasks see only what is committed. Gives how soon after the last commit they need the next.
 */
static int64_t peers_interval_ms(const sl_sink_runner *runner, const sl_record_batch *batch) {
    if (batch->unblocks_partitions || batch->gate != 0)
        return HURRIED_INTERVAL_MS;
    return runner->checkpoint->copies.gate != SL_TIME_MAX
               ? GATED_INTERVAL_MS
               : runner->setup.sink->config->commit_interval_ms;
}

/* Until the next commit. A record that just missed this one waits through it and through the next,
 * and should reach a consumer within the interval. But commits may not crowd out the writing. */
static int64_t rest_ms(int64_t interval_ms, int64_t commit_took_ms) {
    int64_t transit_ms = SL_MIN(interval_ms / TRANSIT_PARTS, MAX_TRANSIT_MS);
    return SL_MAX(interval_ms - 2 * commit_took_ms - transit_ms, interval_ms / 2);
}

typedef struct schedule {
    int64_t committed_ms, commit_ms; /* When the last commit ended, and when the next is due. */
} schedule;

/* Delivers held records that are due, or else the next batch if one comes before the commit. */
static sl_status deliver_next(sl_sink_runner *runner, schedule *times, bool *ended, sl_error *err) {
    const sl_sink_runner_setup *setup = &runner->setup;
    if (sl_admission_has_due(&runner->admission))
        return sl_admission_release(&runner->admission, write_released, runner, err);
    sl_record_batch *batch = sl_queue_peek(setup->queue, setup->index, times->commit_ms, ended);
    if (batch == NULL)
        return SL_OK;
    SL_TRY(deliver(runner, batch, err));
    if (batch->ends_page && setup->sink->config->delivery == SL_AT_LEAST_ONCE)
        times->commit_ms = 0;
    if (setup->connector->task_count > 1)
        times->commit_ms =
            SL_MIN(times->commit_ms, times->committed_ms + peers_interval_ms(runner, batch));
    sl_queue_pass(setup->queue, setup->index);
    return SL_OK;
}

static sl_status run(sl_sink_runner *runner, sl_error *err) {
    const sl_sink_runner_setup *setup = &runner->setup;
    int64_t interval_ms = setup->sink->config->commit_interval_ms;
    /* Of the time allowed for stopping, the first part is for what is queued and the last for
     * closing. What stays in the queue is read again by the next run. */
    int64_t timeout_ms = setup->connector->worker->shutdown_timeout_ms;
    int64_t drain_ms = timeout_ms / 5;
    atomic_store(&setup->sink->context.interrupt_after_ms, timeout_ms - timeout_ms / 5);

    SL_TRY(commit_and_stamp(runner, err));
    schedule times = {sl_clock_ms(), sl_clock_ms() + interval_ms};
    for (bool ended = false; !ended && !sl_task_events_closing_for(setup->task_events, drain_ms);) {
        SL_TRY(deliver_next(runner, &times, &ended, err));
        if (!ended && (setup->sink->context.flush_requested || sl_clock_ms() >= times.commit_ms)) {
            int64_t started_ms = sl_clock_ms();
            SL_TRY(commit_and_stamp(runner, err));
            times.committed_ms = sl_clock_ms();
            times.commit_ms =
                times.committed_ms + rest_ms(interval_ms, times.committed_ms - started_ms);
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

static sl_admission make_admission(const sl_sink_runner_setup *setup, sl_checkpoint *checkpoint) {
    const sl_sink_config *config = setup->sink->config;
    const sl_format_config *format_config = &config->format_config;
    const sl_worker_config *worker = setup->connector->worker;
    return sl_admission_make((sl_admission_setup){
        .checkpoint = checkpoint,
        .budget = setup->budget,
        .batch_bytes = sl_queue_batch_bytes(setup->queue),
        .pieces = sl_piece_encoder_new(setup->batching, config, sl_queue_batch_bytes(setup->queue)),
        .has_commit_order = config->order == SL_ORDER_COMMIT,
        .spill = {sl_temporary_directory(worker->state_dir), worker->max_spill_bytes},
        .format_config = format_config->shows_transactions ? format_config : NULL});
}

sl_sink_runner *sl_sink_runner_start(sl_sink_runner_setup setup, sl_checkpoint *checkpoint) {
    sl_sink_runner *runner = sl_alloc(sizeof *runner);
    *runner = (sl_sink_runner){
        .setup = setup, .checkpoint = checkpoint, .admission = make_admission(&setup, checkpoint)};
    sl_monitor_init(&runner->monitor);
    checkpoint->sink_bit = 1u << setup.index;
    show_progress(runner);
    /* The first commit is the whole checkpoint, which a transactional sink may not have yet. */
    checkpoint->header.kept_by_sink = setup.sink->config->delivery == SL_TRANSACTIONAL;
    checkpoint->header.has_staged_output = setup.sink->config->delivery == SL_STAGED;
    sl_checkpoint_mark_unsaved(checkpoint);
    sl_metrics_forget_refusals(setup.sink->context.metrics, setup.sink->config->name);
    runner->thread = sl_thread_start("sl-sink", run_thread, runner);
    return runner;
}

sl_copy_summary sl_sink_runner_copies(sl_sink_runner *runner) {
    SL_LOCKED(&runner->monitor);
    return runner->copies;
}

sl_copy_summary sl_sink_runner_join(sl_sink_runner *runner) {
    pthread_join(runner->thread, NULL);
    sl_copy_summary copies = runner->copies;
    sl_monitor_destroy(&runner->monitor);
    sl_piece_encoder_free(runner->admission.setup.pieces);
    sl_admission_free(&runner->admission);
    sl_checkpoint_free(&runner->checkpoint);
    sl_buffer_free(&runner->saved_note);
    sl_tally_free(&runner->tally);
    free(runner);
    return copies;
}
