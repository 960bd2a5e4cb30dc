#include "engine/sink/sink_runner.h"

#include "base/os/clock.h"
#include "checkpoint/codec.h"
#include "checkpoint/join.h"
#include "state/schema_store.h"

enum { HURRIED_INTERVAL_MS = 50 };

struct sl_lane {
    sl_lane_setup setup;
    pthread_t thread;
    _Atomic sl_time committed_floor;
    atomic_uint_fast64_t committed_rows;
    atomic_bool done;

    /* The thread's own. */
    sl_checkpoint *checkpoint;
    sl_buffer saved_note;
    SL_VECTOR(bool) is_new;
    size_t schemas_kept;
    uint64_t tables_revision;
    sl_tally tally;
};

static sl_status save(sl_lane *lane, const sl_entries *changes, sl_bytes note, sl_error *err) {
    sl_store_update update = {.task = lane->setup.connector->task,
                              .sink = lane->setup.sink->config->name,
                              .entries = changes,
                              .note = note};
    if (sl_store_commit(lane->setup.store, lane->setup.connector->name, &update, 1, err) != SL_OK)
        return sl_wrap(err, "save the position of sink \"%s\"", update.sink);
    return SL_OK;
}

/* A sink that keeps its own checkpoint could go on without state_dir, and the letters in it. */
static void note_dead_letters(sl_lane *lane) {
    const sl_sink_handle *sink = lane->setup.sink;
    sl_checkpoint_header *header = &lane->checkpoint->header;
    if (!header->kept_by_sink || sink->config->dead_letter_path != NULL)
        header->letters_since = 0;
    else if (sink->dead_letters > 0 &&
             (header->letters_since == 0 || sink->oldest_letter < header->letters_since))
        header->letters_since = sink->oldest_letter;
}

/* The order is the guarantee: records durable, then the position, then the records shown. */
static sl_status commit(sl_lane *lane, bool last, sl_error *err) {
    sl_sink_handle *sink = lane->setup.sink;
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    /* The first commit also deletes what the sink had and the checkpoint does not. */
    SL_FOR_EACH (entry, &sink->context.restored.all)
        if (entry->value.data != NULL)
            sl_entries_put(&changes, entry->key, (sl_bytes){0});
    sl_entries_free(&sink->context.restored);
    SL_AUTO(sl_entries_free) sl_entries tables = {0};
    sl_table_guard_encode(lane->setup.guard, &lane->tables_revision, &tables);
    sl_checkpoint_put_tables(lane->checkpoint, &tables);
    note_dead_letters(lane);
    sl_checkpoint_encode_changes(lane->checkpoint, &changes);

    sl_bytes note;
    SL_TRY(sl_sink_flush(sink, &changes, lane->checkpoint->floor, last, &note, err));
    if (changes.all.count > 0 || !sl_bytes_equal(note, sl_buffer_bytes(&lane->saved_note))) {
        SL_TRY(save(lane, &changes, note, err));
        lane->saved_note.size = 0;
        sl_buffer_add(&lane->saved_note, note);
        /* Whoever sees the watermark pass a record must find it counted. */
        sl_tally_commit(&lane->tally, sink->context.meters, sink->config->name);
        atomic_store(&lane->committed_floor, lane->checkpoint->floor);
        atomic_store(&lane->committed_rows, lane->checkpoint->rows_passed);
    }
    return sl_sink_publish(sink, err);
}

static sl_status finish(sl_lane *lane, sl_error *err) {
    SL_TRY(commit(lane, true, err));
    if (!lane->checkpoint->header.has_staged_output)
        return SL_OK;
    lane->checkpoint->header.has_staged_output = false;
    SL_AUTO(sl_entries_free) sl_entries header = {0};
    sl_checkpoint_encode_header(lane->checkpoint, &header);
    return save(lane, &header, sl_buffer_bytes(&lane->saved_note), err);
}

/* Before any record can show a fingerprint, its schema can be looked up. */
static sl_status keep_new_schemas(sl_lane *lane, sl_error *err) {
    for (const sl_schema *schema;
         (schema = sl_schema_set_at(lane->setup.schemas, lane->schemas_kept)) != NULL;
         lane->schemas_kept++) {
        SL_AUTO_FREE char *directory = sl_worker_schema_directory(lane->setup.connector->worker);
        if (directory != NULL && sl_schemas_keep(directory, schema, err) != SL_OK)
            return sl_wrap(err, "keep a schema in schema_path");
    }
    return SL_OK;
}

/* The checkpoint runs ahead of the sink here, but after a failure it is never committed. */
static sl_status deliver(sl_lane *lane, sl_parcel *parcel, sl_error *err) {
    if (parcel->news != NULL)
        sl_checkpoint_join(lane->checkpoint, parcel->news);
    SL_TRY(keep_new_schemas(lane, err));
    while (lane->is_new.count < parcel->marks.all.count)
        *SL_PUSH(&lane->is_new) = false;
    SL_TRY(sl_checkpoint_fold(lane->checkpoint, &parcel->marks, lane->is_new.items, err));

    sl_encoded_list *records = &parcel->lanes[lane->setup.index];
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (lane->is_new.items[records->items[i].mark] && kept++ != i)
            records->items[kept - 1] = records->items[i];
    records->count = kept;
    sl_tally_add(&lane->tally, records);
    return kept > 0 ? sl_sink_write(lane->setup.sink, &(sl_batch){parcel, records}, err) : SL_OK;
}

/* Until the next commit. A record that just missed this one waits through it and through the next,
 * which should end within the interval. But commits may not crowd out the writing. */
static int64_t rest_ms(int64_t interval_ms, int64_t commit_took_ms) {
    return SL_MAX(interval_ms - 2 * commit_took_ms, interval_ms / 2);
}

static sl_status run(sl_lane *lane, sl_error *err) {
    const sl_lane_setup *setup = &lane->setup;
    int64_t interval_ms = setup->sink->config->commit_interval_ms;
    /* Of the time allowed for stopping, the first part is for what is queued and the last for
     * closing. What stays in the queue is read again by the next run. */
    int64_t timeout_ms = setup->connector->worker->shutdown_timeout_ms;
    int64_t drain_ms = timeout_ms / 5;
    atomic_store(&setup->sink->context.patience_ms, timeout_ms - timeout_ms / 5);

    SL_TRY(commit(lane, false, err));
    int64_t committed_ms = sl_clock_ms(), commit_ms = committed_ms + interval_ms;
    for (bool ended = false; !ended && !sl_signals_closing_for(setup->signals, drain_ms);) {
        sl_parcel *parcel = sl_queue_peek(setup->queue, setup->index, commit_ms, &ended);
        if (parcel != NULL) {
            SL_TRY(deliver(lane, parcel, err));
            if (parcel->ends_page && setup->sink->config->delivery == SL_AT_LEAST_ONCE)
                commit_ms = 0;
            /* Other tasks see only what is committed. */
            if (parcel->changes_lineage && setup->connector->task_count > 1)
                commit_ms = SL_MIN(commit_ms, committed_ms + HURRIED_INTERVAL_MS);
            sl_queue_pass(setup->queue, setup->index);
        }
        if (!ended && (setup->sink->context.flush_requested || sl_clock_ms() >= commit_ms)) {
            int64_t started_ms = sl_clock_ms();
            SL_TRY(commit(lane, false, err));
            committed_ms = sl_clock_ms();
            commit_ms = committed_ms + rest_ms(interval_ms, committed_ms - started_ms);
        }
    }
    return finish(lane, err);
}

static void *run_thread(void *argument) {
    sl_lane *lane = argument;
    sl_error err;
    if (run(lane, &err) != SL_OK)
        sl_signals_fail(lane->setup.signals, &err);
    atomic_store(&lane->done, true);
    sl_signals_nudge(lane->setup.signals);
    return NULL;
}

sl_lane *sl_lane_start(sl_lane_setup setup, sl_checkpoint *checkpoint) {
    sl_lane *lane = sl_alloc(sizeof *lane);
    *lane =
        (sl_lane){.setup = setup, .committed_floor = checkpoint->floor, .checkpoint = checkpoint};
    /* The first commit is the whole checkpoint, which a transactional sink may not have yet. */
    checkpoint->header.kept_by_sink = setup.sink->config->delivery == SL_TRANSACTIONAL;
    checkpoint->header.has_staged_output = setup.sink->config->delivery == SL_STAGED;
    sl_checkpoint_mark_unsaved(checkpoint);
    sl_meters_forget_refusals(setup.sink->context.meters, setup.sink->config->name);
    lane->thread = sl_thread_start("sl-sink", run_thread, lane);
    return lane;
}

sl_time sl_lane_join(sl_lane *lane) {
    pthread_join(lane->thread, NULL);
    sl_time floor = sl_lane_committed_floor(lane);
    sl_checkpoint_free(&lane->checkpoint);
    sl_buffer_free(&lane->saved_note);
    sl_tally_free(&lane->tally);
    free(lane->is_new.items);
    free(lane);
    return floor;
}

sl_time sl_lane_committed_floor(const sl_lane *lane) {
    return atomic_load(&lane->committed_floor);
}

uint64_t sl_lane_committed_rows(const sl_lane *lane) {
    return atomic_load(&lane->committed_rows);
}

bool sl_lane_is_done(const sl_lane *lane) {
    return atomic_load(&lane->done);
}
