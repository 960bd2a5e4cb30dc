/* Drives the pure parts of the engine and the reader through random streams, schedules, snapshots,
 * backfills, orders, crashes and changes of configuration, wired together as pipeline.c,
 * sink_runner.c, peers.c, rescale.c, copy_driver.c, collector.c and throttle.c wire them.
 * sink_model.h and order_model.h judge the outcome. */
#include <inttypes.h>

#include "base/os/file.h"
#include "base/os/log.h"
#include "checkpoint/codec.h"
#include "checkpoint/copier.h"
#include "checkpoint/copies_codec.h"
#include "checkpoint/join.h"
#include "checkpoint/lead.h"
#include "checkpoint/scheduler.h"
#include "checkpoint/task_merge.h"
#include "database_model.h"
#include "engine/reader/snapshot_filter.h"
#include "engine/sink/admission.h"
#include "order_model.h"
#include "sink_model.h"
#include "spanner/stream/partition_state.h"
#include "support.h"

enum { SINK_COUNT = 4, MAX_SINKS = 3, MAX_TASKS = 3, THREAD_COUNT = 2, MAX_CHUNKS = 3 };
enum { STEPS_TO_A_STALL = 1000000 };

static const char *const sink_names[SINK_COUNT] = {"a", "b", "c", "d"};

/* A durable checkpoint, and the rows that were pending when it was committed. */
typedef struct saved {
    sl_entries entries;
    key_set pending;
} saved;

/* One task's part of a sink. */
typedef struct sink {
    saved stored, own;
    sl_time low_watermark, reported, watermark;
} sink;

typedef struct sink_runner {
    sink *sink;
    model_sink *destination;
    sl_checkpoint *checkpoint;
    sl_admission admission;
    sl_copies snapshot; /* As the run began. */
    SL_VECTOR(model_message) uncommitted;
    key_set rows_written; /* From the batch in hand. */
    size_t cursor, pass_odds, commit_odds;
    bool has_committed, awaits_gate, has_commit_order;
    model_order order;
} sink_runner;

/* Where a read's events go. */
typedef struct output {
    size_t thread;
    size_t batch_number; /* The last batch that it was in, */
    uint32_t place;      /* and its token's place there. */
} output;

typedef struct reader {
    sl_partition_state progress;
    model_query query;
    sl_lead lead;
    output output;
} reader;

typedef struct chunk_reader {
    sl_chunk *chunk;
    sl_buffer start;
    output output;
} chunk_reader;

/* These survive a crash. */
static model_stream stream;
static model_database database;
static model_sink destinations[SINK_COUNT];
static sink sinks_of[MAX_TASKS][SINK_COUNT];
static uint32_t task_count;
static unsigned present; /* A bit for each sink in the configuration. */
static unsigned ordered; /* A bit for each that has commit order, where there is one task. */
static sl_seal seal;
static sl_time reviewed_at; /* When planning last looked for tables that a sink lacks, or 0. */

typedef struct task_run {
    uint32_t task;
    sl_scheduler_limits limits;
    sl_checkpoint *read_state;
    sl_scheduler_state state;
    size_t finished_limit, slow_key;
    sink_runner sinks[MAX_SINKS];
    size_t sink_count;
    sl_time window;
    reader readers[MAX_PARTITIONS];
    size_t reader_count;
    sl_copier *copier;
    chunk_reader chunk_readers[MAX_CHUNKS];
    size_t chunk_count;
    sl_record_batch *open[THREAD_COUNT];
    size_t batch_numbers[THREAD_COUNT];
    SL_VECTOR(sl_record_batch *) queue;
    sl_budget budget;
    bool crashed;
} task_run;

static task_run runs[MAX_TASKS];
static task_run *run; /* The one whose turn it is. */

static sl_error err;

#define FOR_EACH_SINK(self)                                                                        \
    for (sink_runner * (self) = run->sinks; (self) < run->sinks + run->sink_count; (self)++)

/* Checks ---------------------------------------------------------------------------------------*/

static void check_low_watermark(const sink_runner *self) {
    require(self->checkpoint->low_watermark >= self->sink->low_watermark, "a low watermark fell");
    self->sink->low_watermark = self->checkpoint->low_watermark;
    model_sink_check_has_all_before(self->destination, self->checkpoint->low_watermark);
}

static void report_low_watermark(const sink_runner *self) {
    sl_time reported = sl_checkpoint_reported_low_watermark(self->checkpoint);
    require(reported >= self->sink->reported, "a reported low watermark fell");
    self->sink->reported = reported;
    self->destination->reported = SL_MAX(self->destination->reported, reported);

    sl_time watermark = sl_checkpoint_watermark(self->checkpoint);
    if (watermark <= 0)
        return;
    require(watermark >= self->sink->watermark, "a watermark fell from %" PRId64 " to %" PRId64,
            self->sink->watermark, watermark);
    self->sink->watermark = watermark;
    model_sink_check_has_all_before(self->destination, watermark + 1);
    self->destination->reported = SL_MAX(self->destination->reported, watermark + 1);
}

static void check_nothing_stale_is_stored(const sl_entries *entries,
                                          const sl_checkpoint *checkpoint) {
    size_t count = 0, live = 0;
    SL_FOR_EACH (entry, &entries->all)
        count += entry->value.data != NULL;
    for (size_t i = 0; i < stream.partition_count; i++)
        live += stream.partitions[i].end >= checkpoint->low_watermark;
    size_t of_copies = stream.is_live ? 2 + checkpoint->copies.tables.count : 0;
    size_t limit = 1 + live + SL_MIN(checkpoint->ahead_count, live) + of_copies;
    require(count <= limit, "unbounded: %zu entries are stored, not at most %zu", count, limit);
}

/* Those that were alive at the low watermark are as few as the live ones. The cap is for the
 * others. */
static size_t count_finished_above_low_watermark(void) {
    size_t count = 0;
    SL_FOR_EACH (partition, &run->read_state->partitions)
        count += sl_partition_is_finished(*partition) &&
                 (*partition)->start > run->read_state->low_watermark;
    return count;
}

static bool has_passed_all(const model_partition *partition, const sl_position *position) {
    for (size_t i = 0; i < stream.record_count; i++) {
        const model_record *record = &stream.records[i];
        if (&stream.partitions[record->partition] == partition &&
            !sl_position_covers(position, record->time, record->identity))
            return false;
    }
    return true;
}

/* Those whose ends an earlier run may have left unconfirmed. */
static size_t count_ending(void) {
    size_t count = 0;
    SL_FOR_EACH (each, &run->read_state->partitions) {
        const model_partition *partition = model_stream_find(&stream, (*each)->token);
        bool has_known_child = false;
        SL_FOR_EACH (child, &partition->children)
            has_known_child |=
                sl_checkpoint_find(run->read_state, stream.partitions[*child].token) != NULL;
        count += !sl_partition_is_finished(*each) && has_known_child;
    }
    return count;
}

static size_t count_started(void) {
    size_t count = 0;
    SL_FOR_EACH (partition, &run->read_state->partitions)
        count += (*partition)->phase == SL_PARTITION_READING;
    return count;
}

/* Batches --------------------------------------------------------------------------------------*/

/* Makes sure of an open batch, and of the token's place in it. */
static sl_record_batch *batch_for(output *self, const char *token) {
    sl_record_batch **open = &run->open[self->thread];
    if (*open == NULL) {
        *open = sl_record_batch_new(run->sink_count);
        run->batch_numbers[self->thread]++;
    }
    if (self->batch_number != run->batch_numbers[self->thread])
        self->place = sl_progress_events_add_partition(&(*open)->events, token);
    self->batch_number = run->batch_numbers[self->thread];
    return *open;
}

static bool is_left_out(const sink_runner *self, const model_message *change) {
    const sl_table_copy *copy = sl_copies_find_in_snapshot(
        &self->snapshot, model_database_table(&database, change->key)->name.data);
    if (copy == NULL || (!change->row.exists && self->destination->delivery == SL_AT_LEAST_ONCE))
        return false;
    SL_AUTO(sl_snapshot_filter_free) sl_snapshot_filter filter = {0};
    sl_mod mod = {.key = sl_text(database.keys[change->key])};
    return sl_snapshot_filter_apply(&filter, copy,
                                    &(sl_change_record){.mods = &mod, .mod_count = 1}) == NULL;
}

/* For the batch's next event. The message itself is the record's value. */
static void add_message(sl_record_batch *batch, model_message message, uint32_t sinks) {
    size_t id_offset = batch->bytes.size;
    model_order_add_id(&batch->bytes, message);
    sl_extent id = {id_offset, batch->bytes.size - id_offset};
    sl_encoded record = {
        .id = id,
        .table = model_database_table(&database, message.key),
        .commit_time = message.time,
        .event = (uint32_t)batch->events.all.count,
        .value = sl_record_batch_add_bytes(batch, (sl_bytes){(char *)&message, sizeof message})};
    for (size_t i = 0; i < run->sink_count; i++)
        if (sinks >> i & 1 && run->sinks[i].destination->taken >> message.key & 1 &&
            !(message.kind == MESSAGE_CHANGE && is_left_out(&run->sinks[i], &message)))
            *SL_PUSH(&batch->sinks[i]) = record;
}

static void publish(sl_record_batch **open) {
    sl_record_batch *batch = *open;
    if (batch == NULL)
        return;
    expect_ok(sl_checkpoint_apply(run->read_state, &batch->events, NULL, &err), &err);
    if (batch->peer_checkpoint != NULL)
        sl_checkpoint_join(run->read_state, batch->peer_checkpoint);
    run->read_state->copies.gate = SL_MAX(run->read_state->copies.gate, batch->gate);
    batch->read_through = sl_checkpoint_covered_through(run->read_state);
    SL_FOR_EACH (chunk, &batch->returned)
        (*chunk)->is_returned = true;
    *SL_PUSH(&run->queue) = batch;
    *open = NULL;
}

/* Readers --------------------------------------------------------------------------------------*/

static void begin_query(reader *self, const model_partition *partition) {
    sl_partition_state *progress = &self->progress;
    sl_partition_state_begin_query(progress, run->limits.end);
    self->query = model_query_begin(&stream, partition, progress->query_start, progress->query_end);
}

static void start_reader(void *context, const sl_partition *partition) {
    (void)context;
    if (sl_task_of(partition->token, task_count) != run->task)
        return;
    const model_partition *modelled = model_stream_find(&stream, partition->token);
    for (size_t i = 0; i < run->reader_count; i++) {
        const model_partition *other = run->readers[i].query.partition;
        require(other != modelled, "repeated: %s is read twice at once", partition->token);
        bool shares_keys =
            other->first_key < modelled->end_key && modelled->first_key < other->end_key;
        require(
            stream.is_mutable || !shares_keys ||
                (other->end <= modelled->start &&
                 has_passed_all(other, &run->readers[i].progress.position)) ||
                (modelled->end <= other->start && has_passed_all(modelled, &partition->position)),
            "reordered: a key is read from two partitions at once");
    }
    reader *self = &run->readers[run->reader_count++];
    *self = (reader){
        .progress = sl_partition_state_make(partition->token, &partition->position, run->window),
        .lead = sl_lead_make(),
        .output.thread = random_below(THREAD_COUNT)};
    begin_query(self, modelled);
}

static void add_event(reader *self, sl_progress_event event, const model_record *record) {
    sl_record_batch *batch = batch_for(&self->output, self->query.partition->token);
    if (record != NULL)
        add_message(batch,
                    (model_message){MESSAGE_CHANGE, record->key, record->time,
                                    .row = {record->rank + 1, !record->deletes}},
                    UINT32_MAX);
    event.partition = self->output.place;
    *SL_PUSH(&batch->events.all) = event;
}

static void add_event_for_each(reader *self, sl_progress_event_kind kind, sl_time time,
                               const sl_string_list *others) {
    sl_record_batch *batch = batch_for(&self->output, self->query.partition->token);
    sl_progress_event event = {.kind = kind, .partition = self->output.place, .time = time};
    sl_progress_events_add_for_each(&batch->events, event, others);
}

static void free_reader(reader *self) {
    sl_partition_state_free(&self->progress);
    *self = run->readers[--run->reader_count];
}

static void end_query(reader *self) {
    sl_partition_state *progress = &self->progress;
    sl_query_outcome verdict = sl_partition_state_query_ended(progress, stream.now);
    if (verdict == SL_OUTCOME_ENDED) {
        sl_progress_event event = {.kind = SL_EVENT_ENDED, .time = progress->end};
        event.children = sl_alloc(sizeof *event.children);
        *event.children = progress->children;
        progress->children = (sl_children){0};
        add_event(self, event, NULL);
    } else if (verdict == SL_OUTCOME_DRAINED) {
        add_event(self, (sl_progress_event){.kind = SL_EVENT_DRAINED, .time = run->limits.end},
                  NULL);
    } else {
        begin_query(self, self->query.partition);
        return;
    }
    free_reader(self);
}

static void receive_record(reader *self, const model_record *record) {
    sl_change_record change = {.commit_time = record->time, .identity = record->identity};
    bool is_new;
    expect_ok(sl_partition_state_record(&self->progress, &change, &is_new, &err), &err);
    sl_progress_event event = {
        .kind = SL_EVENT_RECORD, .time = record->time, .identity = record->identity};
    if (is_new)
        add_event(self, event, record);
    if (is_new && run->budget.ordered_sinks > 0)
        sl_lead_add(&self->lead, record->time, SL_LEAST_STEP_BYTES);
}

static void receive_children(reader *self, sl_time start, sl_children *children) {
    size_t had = self->progress.children.count;
    expect_ok(sl_partition_state_children(&self->progress, start, children, &err), &err);
    sl_children_free(children);
    sl_children early = sl_partition_state_early_children(&self->progress, had);
    sl_progress_event end = {
        .kind = SL_EVENT_ENDED, .time = start, .children = &early, .is_unconfirmed = true};
    if (early.count > 0 && !one_in(4))
        add_event(self, sl_progress_event_copy(&end), NULL);
}

static sl_string_list tokens_of(const size_t *partitions, size_t count) {
    sl_string_list tokens = {0};
    for (size_t i = 0; i < count; i++)
        if (partitions[i] != 0)
            sl_string_list_add(&tokens, sl_text(stream.partitions[partitions[i]].token));
    return tokens;
}

static void receive_event(reader *self, const model_event *event) {
    SL_AUTO(sl_string_list_free) sl_string_list announced = tokens_of(&event->announced, 1);
    SL_AUTO(sl_string_list_free) sl_string_list targets = tokens_of(&event->destination, 1);
    SL_AUTO(sl_string_list_free) sl_string_list sources = tokens_of(event->sources, 2);
    bool counts;
    expect_ok(announced.count > 0
                  ? sl_partition_state_start_record(&self->progress, event->time, &announced,
                                                    &counts, &err)
                  : sl_partition_state_event_record(&self->progress, event->time, &counts, &err),
              &err);
    assert_int_equal(counts, event->time <= run->limits.end);
    if (!counts)
        return;
    add_event_for_each(self, SL_EVENT_ANNOUNCED, event->time, &announced);
    add_event(self,
              (sl_progress_event){.kind = SL_EVENT_REACHED, .time = self->progress.position.time},
              NULL);
    add_event_for_each(self, SL_EVENT_MOVED_OUT, event->time, &targets);
    if (!sl_scheduler_may_move_in(run->read_state, self->query.partition->token, event->time,
                                  &sources)) {
        add_event_for_each(self, SL_EVENT_PARKED, event->time, &sources);
        free_reader(self);
    }
}

/* A query may be dropped with status OK, except where no reader could tell that from a true end:
 * among the child records for a second time. */
static bool may_end_early(const reader *self) {
    return self->query.children_sent == 0 || self->progress.most_children == 0;
}

static bool is_too_far_ahead(reader *self) {
    sl_time position = self->progress.position.time, gate = run->read_state->copies.gate;
    if (sl_budget_gate_is_full(&run->budget) && position > gate)
        return true;
    sl_lead_limits limits = {SL_MIN(sl_checkpoint_covered_through(run->read_state), gate) + 1,
                             sl_budget_gate_has_room(&run->budget), stream.tick};
    return !sl_lead_is_within_step(&self->lead) &&
           !sl_lead_begin_step(&self->lead, position, limits);
}

static void step_reader(reader *self) {
    if (is_too_far_ahead(self))
        return;
    if (self->progress.phase == SL_STREAM_DRAINED) {
        end_query(self);
        return;
    }
    const model_partition *partition = self->query.partition;
    if (partition->first_key <= run->slow_key && run->slow_key < partition->end_key && !one_in(12))
        return;
    if (one_in(16)) {
        begin_query(self, partition);
        return;
    }
    model_reply reply = one_in(16) && may_end_early(self) ? (model_reply){.kind = REPLY_OK}
                                                          : model_query_next(&self->query);
    switch (reply.kind) {
    case REPLY_RECORD:
        receive_record(self, reply.record);
        break;
    case REPLY_HEARTBEAT:
        if (sl_partition_state_heartbeat(&self->progress, reply.time))
            add_event(self, (sl_progress_event){.kind = SL_EVENT_REACHED, .time = reply.time},
                      NULL);
        break;
    case REPLY_CHILDREN:
        receive_children(self, reply.time, &reply.children);
        break;
    case REPLY_EVENT:
        receive_event(self, reply.event);
        break;
    case REPLY_END:
        expect_ok(sl_partition_state_end_record(&self->progress, reply.time, &err), &err);
        break;
    case REPLY_OK:
        end_query(self);
        break;
    }
}

/* Chunks ---------------------------------------------------------------------------------------*/

static message_kind kind_of_rows(sl_copy_kind kind) {
    return kind == SL_COPY_SNAPSHOT ? MESSAGE_SNAPSHOT : MESSAGE_BACKFILL;
}

static void step_chunk_reader(chunk_reader *self) {
    sl_chunk *chunk = self->chunk;
    sl_record_batch *batch = batch_for(&self->output, chunk->table);
    size_t key;
    model_chunk_reply reply = model_database_read(&database, chunk, &key);
    if (reply == CHUNK_RETURNED) {
        *SL_PUSH(&batch->returned) = chunk;
        sl_buffer_free(&self->start);
        *self = run->chunk_readers[--run->chunk_count];
        return;
    }
    if (reply == CHUNK_ROW)
        add_message(batch,
                    (model_message){kind_of_rows(chunk->kind), key, chunk->time,
                                    .row = model_stream_row(&stream, key, chunk->time)},
                    chunk->sinks);
    sl_progress_event *event = SL_PUSH(&batch->events.all);
    *event = (sl_progress_event){.kind = SL_EVENT_COPIED,
                                 .partition = self->output.place,
                                 .time = chunk->time,
                                 .copied = {chunk->sinks, .has_row = reply == CHUNK_ROW}};
    sl_progress_events_set_chunk_start(&batch->events, &event->copied,
                                       sl_buffer_bytes(&self->start));
    sl_progress_events_set_cursor(&batch->events, event, sl_buffer_bytes(&chunk->range.after));
}

static void step_copier(void) {
    SL_AUTO(sl_copier_orders_free) sl_copier_orders orders = {0};
    sl_copier_step(run->copier, run->read_state, stream.now, &orders);
    if (orders.events.all.count > 0 || orders.gate != 0) {
        sl_record_batch *batch = sl_record_batch_new(run->sink_count);
        batch->events = orders.events;
        batch->gate = orders.gate;
        orders.events = (sl_progress_events){0};
        publish(&batch);
    }
    SL_FOR_EACH (chunk, &orders.chunks) {
        require(run->chunk_count < MAX_CHUNKS, "unbounded: too many chunks are read at once");
        chunk_reader *added = &run->chunk_readers[run->chunk_count++];
        *added = (chunk_reader){*chunk, .output.thread = random_below(THREAD_COUNT)};
        sl_buffer_add(&added->start, sl_buffer_bytes(&(*chunk)->range.after));
    }
}

/* The task's thread and the sink runners -------------------------------------------------------*/

static void advance(void) {
    run->state = sl_scheduler_advance(run->read_state, run->limits, start_reader, NULL);
    require(run->state != SL_SCHEDULER_STUCK, "stalled: the lineage is stuck");
    /* Other tasks may not yet know of what has reached the cap here. */
    require(task_count > 1 || count_finished_above_low_watermark() <= run->finished_limit,
            "unbounded: the cap is passed");
    /* With mutable key ranges, more partitions than keys can be under way when the cap is reached.
     */
    if (stream.is_mutable && run->read_state->finished_count <= run->limits.finished_cap)
        run->finished_limit =
            SL_MAX(run->finished_limit, run->limits.finished_cap + count_started());
    if (run->copier != NULL)
        step_copier();
}

static key_set pending_in(const sl_checkpoint *checkpoint) {
    return model_database_pending(&database, &checkpoint->copies);
}

static sl_checkpoint *load(const saved *copy) {
    sl_checkpoint *checkpoint;
    expect_ok(sl_checkpoint_decode(&copy->entries, &checkpoint, &err), &err);
    if (checkpoint == NULL)
        return NULL;
    if (checkpoint->unopened_seal_id != 0)
        assert_true(sl_copies_unseal(&checkpoint->copies, &seal));
    checkpoint->unopened_seal_id = 0;
    require(pending_in(checkpoint) == copy->pending, "other rows are pending than were stored");
    return checkpoint;
}

static void hear_from(uint32_t peer) {
    sl_checkpoint *stored[SINK_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < SINK_COUNT; i++)
        if (present >> i & 1)
            stored[count++] = load(&sinks_of[peer][i].stored);
    sl_record_batch *told = sl_record_batch_new(run->sink_count);
    told->peer_checkpoint = sl_scheduler_intersect((const sl_checkpoint *const *)stored, count);
    while (count > 0)
        sl_checkpoint_free(&stored[--count]);
    publish(&told);
}

static void send_message(sink_runner *self, model_message message) {
    if (self->destination->delivery == SL_AT_LEAST_ONCE)
        model_sink_take(self->destination, message);
    else
        *SL_PUSH(&self->uncommitted) = message;
}

static void write_records(sink_runner *self, const sl_record_batch *batch,
                          const sl_encoded_list *records) {
    SL_FOR_EACH (record, records) {
        model_message message;
        memcpy(&message, batch->bytes.data + record->value.offset, sizeof message);
        if (message.kind != MESSAGE_CHANGE) {
            require(!(self->rows_written >> message.key & 1), "repeated: a row in one batch");
            self->rows_written |= 1u << message.key;
        }
        if (self->has_commit_order)
            model_order_take(&self->order, message, record->place);
        else
            require(record->place.count == 0, "a change in row order has a transaction");
        send_message(self, message);
    }
}

static sl_status write_released(void *self, sl_record_batch *batch, sl_error *unused) {
    (void)unused;
    write_records(self, batch, &batch->sinks[0]);
    return SL_OK;
}

/* A key that has stopped being pending, with no row written, must have had none. The destination is
 * told of that too, so that it knows which changes are due. */
static void account_for_rows(sink_runner *self, const sl_record_batch *batch, key_set passed) {
    require((self->rows_written & ~passed) == 0, "repeated: a row was sent that was not pending");
    sl_time time = 0;
    SL_FOR_EACH (event, &batch->events.all)
        if (event->kind == SL_EVENT_COPIED)
            time = event->time;
    for (size_t key = 0; key < stream.key_count; key++) {
        if (!((passed & ~self->rows_written) >> key & 1))
            continue;
        const sl_table_copy *copy = sl_copies_find(&self->checkpoint->copies,
                                                   model_database_table(&database, key)->name.data);
        if (copy->state == SL_COPY_DROPPED) {
            send_message(self, (model_message){MESSAGE_DROPPED, .key = key});
            continue;
        }
        model_row row = model_stream_row(&stream, key, time);
        require(!row.exists, "lost: the row of key %zu", key);
        send_message(self, (model_message){kind_of_rows(copy->kind), key, time, row, true});
    }
    self->rows_written = 0;
}

static bool has_work(const sink_runner *self) {
    return sl_admission_has_due(&self->admission) || self->cursor < run->queue.count;
}

static void pass_batch(sink_runner *self) {
    sl_record_batch *batch = run->queue.items[self->cursor++];
    sl_encoded_list *records = &batch->sinks[self - run->sinks];
    key_set pending = pending_in(self->checkpoint);
    expect_ok(sl_admission_sift(&self->admission, batch, records, &err), &err);
    write_records(self, batch, records);
    account_for_rows(self, batch, pending & ~pending_in(self->checkpoint));

    if (batch->peer_checkpoint != NULL)
        sl_checkpoint_join(self->checkpoint, batch->peer_checkpoint);
    self->checkpoint->copies.gate = SL_MAX(self->checkpoint->copies.gate, batch->gate);
}

static void deliver_next(sink_runner *self) {
    if (!sl_admission_has_due(&self->admission))
        pass_batch(self);
    expect_ok(sl_admission_release(&self->admission, write_released, self, &err), &err);
}

static void save(saved *copy, const sl_entries *changes, const sl_checkpoint *checkpoint) {
    SL_FOR_EACH (entry, &changes->all)
        sl_entries_put(&copy->entries, entry->key, entry->value);
    copy->pending = pending_in(checkpoint);
    check_nothing_stale_is_stored(&copy->entries, checkpoint);
}

static void save_whole(saved *copy, sl_checkpoint *checkpoint) {
    SL_AUTO(sl_entries_free) sl_entries all = {0};
    checkpoint->seal = seal;
    sl_checkpoint_forget_tables(checkpoint);
    sl_checkpoint_encode_all(checkpoint, &all);
    sl_entries_free(&copy->entries);
    save(copy, &all, checkpoint);
}

static void commit(sink_runner *self, bool may_crash) {
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    if (!self->has_committed)
        SL_FOR_EACH (entry, &self->sink->own.entries.all)
            sl_entries_put(&changes, entry->key, (sl_bytes){0});
    self->has_committed = true;
    expect_ok(sl_admission_catch_up(&self->admission, &err), &err);
    sl_checkpoint_encode_changes(self->checkpoint, &changes);
    SL_FOR_EACH (message, &self->uncommitted)
        model_sink_take(self->destination, *message);
    self->uncommitted.count = 0;
    model_order_check_commit(&self->order, self->destination);
    check_low_watermark(self);
    report_low_watermark(self);
    self->awaits_gate = sl_gate_should_close(self->checkpoint);
    if (self->destination->delivery == SL_TRANSACTIONAL) {
        save(&self->sink->own, &changes, self->checkpoint);
        run->crashed = may_crash && one_in(stream.is_live ? 64 : 16);
    }
    if (!run->crashed)
        save(&self->sink->stored, &changes, self->checkpoint);
}

static void finish_runners(void) {
    FOR_EACH_SINK (self) {
        while (has_work(self))
            deliver_next(self);
        commit(self, false);
    }
}

static bool has_laggard(void) {
    for (size_t i = 0; i < run->sink_count; i++)
        if (run->sinks[i].cursor + 3 < run->queue.count)
            return true;
    return false;
}

static void step(bool may_crash) {
    sink_runner *self = &run->sinks[random_below(run->sink_count)];
    size_t choice = random_below(10);
    /* As with a full budget. Otherwise the peers would wait behind heartbeats for ever. */
    if (task_count > 1 && has_laggard())
        choice = SL_MAX(choice, 7);
    if (task_count > 1 && one_in(12) && !has_laggard())
        hear_from((run->task + 1 + (uint32_t)random_below(task_count - 1)) % task_count);
    else if (choice < 2 && run->chunk_count > 0)
        step_chunk_reader(&run->chunk_readers[random_below(run->chunk_count)]);
    else if (choice < 5 && run->reader_count > 0)
        step_reader(&run->readers[random_below(run->reader_count)]);
    else if (choice == 5)
        publish(&run->open[random_below(THREAD_COUNT)]);
    else if (choice == 6)
        advance();
    else if (choice > 7 && has_work(self) && one_in(self->pass_odds))
        deliver_next(self);
    else if (choice == 7 && one_in(self->commit_odds))
        commit(self, may_crash);
}

/* Runs -----------------------------------------------------------------------------------------*/

static size_t index_of(const char *sink_name) {
    return (size_t)(sink_name[0] - 'a');
}

/* The configured sinks come first. One that the connector no longer has is not opened, so only the
 * stored copy is known. */
static sl_resume_sinks histories_of(uint32_t task) {
    const sink *sinks = sinks_of[task];
    sl_resume_sinks histories = {0};
    for (size_t i = 0; i < SINK_COUNT; i++)
        if (present >> i & 1)
            *SL_PUSH(&histories) =
                (sl_sink_checkpoints){.name = sink_names[i],
                                      .type = "model",
                                      .transactional = destinations[i].delivery == SL_TRANSACTIONAL,
                                      .stored = load(&sinks[i].stored),
                                      .restored = load(&sinks[i].own)};
    for (size_t i = 0; i < SINK_COUNT; i++)
        if (!(present >> i & 1) && sinks[i].stored.entries.all.count > 0)
            *SL_PUSH(&histories) =
                (sl_sink_checkpoints){.name = sink_names[i], .stored = load(&sinks[i].stored)};
    return histories;
}

static void prepare_destination(const sl_sink_checkpoints *history) {
    model_sink *self = &destinations[index_of(history->name)];
    if (history->origin != SL_RESUME_OWN) {
        require(!self->has_begun, "lost: a sink that was put back has skipped ahead");
        bool is_copied = history->origin == SL_RESUME_COPIED;
        model_sink_begin(self, history->chosen,
                         is_copied ? &destinations[index_of(history->donor)] : NULL);
        self->owed = database.backfills_by_itself ? self->taken : 0;
    }
    self->in_snapshot = model_database_in_snapshot(&database, &history->chosen->copies);
}

/* False if planning has refused the connector's end, which has then been removed. */
static bool choose(sl_resume_sinks *histories, bool plans, bool must_replan) {
    expect_ok(sl_resume_choose(histories, "stream", &err), &err);
    bool is_first = sl_resume_low_watermark(histories) == SL_TIME_MAX;
    if (is_first)
        sl_resume_begin(histories, "stream",
                        &(sl_beginning){stream.start, true, .has_snapshot = stream.has_snapshot},
                        1);
    SL_FOR_EACH (history, histories)
        if (plans && history->origin == SL_RESUME_COPIED && ordered >> index_of(history->name) & 1)
            sl_checkpoint_move_back_to_cut(history->chosen);
    if (stream.is_live && plans) {
        stream.now += stream.tick;
        sl_status status = model_database_plan(
            &database, (sl_startup){.must_replan = must_replan, .is_first = is_first}, histories,
            &err);
        if (status != SL_OK) {
            expect_fatal(status, &err, "Remove end");
            database.end = SL_TIME_MAX;
            return false;
        }
        reviewed_at = database.end == SL_TIME_MAX ? stream.now : 0;
    }
    SL_FOR_EACH (history, histories)
        if (history->type != NULL && (plans || run->task == 0))
            prepare_destination(history);
    return true;
}

/* No task is running. */
static void rescale(uint32_t new_count, bool must_replan) {
    SL_AUTO(sl_task_merge_free) sl_task_merge all = {0};
    do {
        sl_task_merge_free(&all);
        all = (sl_task_merge){0};
        for (uint32_t task = 0; task < MAX_TASKS; task++) {
            SL_AUTO(sl_resume_sinks_free) sl_resume_sinks histories = histories_of(task);
            expect_ok(sl_task_merge_add(&all, &histories, &err), &err);
        }
    } while (!choose(&all.sinks, true, must_replan));
    task_count = new_count;
    SL_FOR_EACH (merged, &all.sinks) {
        if (merged->type == NULL)
            continue;
        sl_checkpoint_header *header = &merged->chosen->header;
        header->tasks = task_count;
        header->assignment_epoch = all.assignment_epoch + 1;
        header->kept_by_sink = false;
        for (uint32_t task = 0; task < MAX_TASKS; task++) {
            saved *stored = &sinks_of[task][index_of(merged->name)].stored;
            sl_entries_free(&stored->entries);
            if (task < task_count)
                save_whole(stored, merged->chosen);
        }
    }
}

static void add_sink_runner(size_t index, sl_checkpoint *checkpoint) {
    checkpoint->sink_bit = 1u << run->sink_count;
    checkpoint->least_for_quiet = random_below(2) * random_below(2 * stream.key_count);
    sink_runner *added = &run->sinks[run->sink_count++];
    bool has_commit_order = task_count == 1 && ordered >> index & 1;
    run->budget.ordered_sinks += has_commit_order;
    sl_admission_setup admission = {checkpoint, &run->budget, .batch_bytes = 1 + random_below(256),
                                    .has_commit_order = has_commit_order,
                                    .spill = {sl_temporary_directory("/tmp"), 1 << 20}};
    *added = (sink_runner){.sink = &sinks_of[run->task][index],
                           .destination = &destinations[index],
                           .checkpoint = checkpoint,
                           .admission = sl_admission_make(admission),
                           .has_commit_order = has_commit_order,
                           .snapshot = sl_copies_clone(&checkpoint->copies),
                           .awaits_gate = sl_gate_should_close(checkpoint)};
    size_t slow = task_count > 1 ? 3 : 8; /* There, each generation of partitions waits for it. */
    added->pass_odds = one_in(3) ? slow : 1;
    added->commit_odds = one_in(3) ? slow : 1;
    check_low_watermark(added);

    save_whole(&added->sink->stored, checkpoint);
    checkpoint->header.kept_by_sink = added->destination->delivery == SL_TRANSACTIONAL;
    sl_checkpoint_mark_unsaved(checkpoint);
}

static void start_run(bool must_replan) {
    SL_AUTO(sl_resume_sinks_free) sl_resume_sinks histories = {0};
    do {
        sl_resume_sinks_free(&histories);
        histories = histories_of(run->task);
    } while (!choose(&histories, task_count == 1, must_replan));
    const sl_checkpoint *checkpoints[MAX_SINKS];
    SL_FOR_EACH (history, &histories) {
        if (history->type == NULL)
            continue;
        checkpoints[run->sink_count] = history->chosen;
        add_sink_runner(index_of(history->name), history->chosen);
        history->chosen = NULL;
    }
    run->read_state = sl_scheduler_intersect(checkpoints, run->sink_count);
    sl_time snapshot_time = run->read_state->copies.snapshot_time;
    run->limits = (sl_scheduler_limits){snapshot_time != 0 ? snapshot_time : database.end,
                                        one_in(4) ? SL_FINISHED_CAP : random_below(4)};
    run->finished_limit =
        SL_MAX(run->limits.finished_cap + stream.key_count, count_finished_above_low_watermark()) +
        count_ending();
    run->window = stream.is_mutable ? stream.tick * random_between(1, 12) : 0;
    run->slow_key = random_below(2 * stream.key_count);
    /* With none, one held change fills the gate. With a little, a few are spilled together. */
    run->budget.limit = one_in(3) ? random_below(2) * 4096 : SIZE_MAX;
    if (run->task == 0)
        run->copier = sl_copier_new(checkpoints, run->sink_count,
                                    (sl_copier_limits){1 + random_below(MAX_CHUNKS),
                                                       stream.tick * random_between(1, 3),
                                                       stream.tick * random_between(1, 8)});
}

static void lose_run(void) {
    FOR_EACH_SINK (self) {
        sl_admission_free(&self->admission);
        sl_checkpoint_free(&self->checkpoint);
        sl_copies_free(&self->snapshot);
        free(self->uncommitted.items);
    }
    for (size_t i = 0; i < run->reader_count; i++)
        sl_partition_state_free(&run->readers[i].progress);
    for (size_t i = 0; i < run->chunk_count; i++)
        sl_buffer_free(&run->chunk_readers[i].start);
    sl_copier_free(run->copier);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        sl_record_batch_free(run->open[i]);
    SL_FOR_EACH (queued, &run->queue)
        sl_record_batch_free(*queued);
    free(run->queue.items);
    sl_checkpoint_free(&run->read_state);
    *run = (task_run){.task = run->task};
}

#define FOR_EACH_RUN for (run = runs; run < runs + task_count; run++)

/* Planning -------------------------------------------------------------------------------------*/

/* A request replaces the last one, so only the latest is sure to be taken up. */
static void ask_for_backfill(void) {
    bool cancels = one_in(4);
    unsigned sinks = cancels ? 0 : present & mostly_ones();
    sl_string_list names = {0};
    for (size_t i = 0; i < SINK_COUNT; i++)
        if (sinks >> i & 1)
            sl_string_list_add(&names, sl_text(sink_names[i]));
    key_set asked = model_database_request(&database, cancels, &names);
    sl_string_list_free(&names);
    for (size_t i = 0; i < SINK_COUNT; i++) {
        destinations[i].requested = sinks >> i & 1 ? asked : 0;
        destinations[i].owed = cancels ? 0 : destinations[i].owed;
    }
}

/* Whether task 0 has yet to take up a request, or to look for tables that a sink lacks. */
static bool has_news(void) {
    for (size_t i = 0; i < runs[0].sink_count; i++)
        if (runs[0].sinks[i].checkpoint->copies.request < database.request_id)
            return true;
    return database.end == SL_TIME_MAX && reviewed_at <= stream.tables[TABLE_COUNT - 1].added &&
           stream.now > stream.tables[TABLE_COUNT - 1].added;
}

/* In task 0's turn. */
static bool must_end_run(void) {
    bool is_copying = run->copier != NULL && !sl_copier_is_over(run->copier);
    if (run->read_state->copies.snapshot_time != 0)
        return !is_copying;
    FOR_EACH_SINK (self)
        if (self->awaits_gate && !is_copying)
            return true;
    return one_in(20) && has_news();
}

static void replan(void) {
    finish_runners();
    FOR_EACH_RUN
        lose_run();
    if (task_count > 1)
        rescale(task_count, true);
    FOR_EACH_RUN
        start_run(true);
}

/* Histories ------------------------------------------------------------------------------------*/

/* While records are to come, the clock keeps near the stream. Otherwise rows would mostly be read
 * after the last change. */
static void move_clock(size_t pace) {
    sl_time lag = SL_MAX(stream.now - run->read_state->low_watermark, 0) / stream.tick;
    size_t brake = stream.now < stream.horizon ? (size_t)SL_MIN(lag * lag / 4, 32) : 0;
    if (one_in(pace * task_count * (1 + brake)))
        stream.now += stream.tick;
}

/* Each task crashes by itself, while the others go on. A tick takes about `pace` of each task's
 * turns. */
static void take_turn(bool has_mishaps, size_t pace) {
    run = &runs[random_below(task_count)];
    step(has_mishaps);
    if (run->crashed || (has_mishaps && task_count > 1 && one_in(stream.is_live ? 800 : 200))) {
        lose_run();
        start_run(false);
    }
    if (!stream.is_live)
        return;
    move_clock(pace);
    if (run->task == 0 && has_mishaps && one_in(500))
        ask_for_backfill();
    if (run->task == 0 && must_end_run())
        replan();
}

static bool is_done_copying(const sink_runner *self) {
    const sl_checkpoint *checkpoint = self->checkpoint;
    return checkpoint->copies.snapshot_time == 0 && !sl_gate_is_needed(checkpoint) &&
           (run->task > 0 || !sl_copies_have_running(&checkpoint->copies, false));
}

static bool all_have_read_everything(void) {
    FOR_EACH_RUN {
        if (run->state != SL_SCHEDULER_COMPLETE && run->read_state->low_watermark < stream.horizon)
            return false;
        FOR_EACH_SINK (self)
            if (!is_done_copying(self))
                return false;
    }
    return !stream.is_live || !has_news();
}

/* The clock slows down, so that even the slowest connector catches up with it. */
static void run_to_the_end(void) {
    while (stream.now < stream.horizon)
        take_turn(true, 40);
    sl_time reached = 0;
    for (size_t steps = 0, stalled = 0; !all_have_read_everything(); steps++) {
        sl_time low_watermark = SL_MIN(runs[0].read_state->low_watermark, stream.horizon);
        stalled = low_watermark > reached ? 0 : stalled + 1;
        reached = SL_MAX(reached, low_watermark);
        require(stalled < STEPS_TO_A_STALL, "stalled at %" PRId64, reached);
        take_turn(false, 20 + steps / 100);
    }
    sl_time end = SL_MIN(database.end, stream.horizon);
    FOR_EACH_RUN {
        finish_runners();
        require(run->budget.gated == 0 || run->budget.ordered_sinks > 0,
                "unbounded: an open gate holds memory");
        FOR_EACH_SINK (self)
            require(self->sink->low_watermark >= end,
                    "stalled: a sink's low watermark is short of the end");
    }
    for (size_t i = 0; i < SINK_COUNT; i++)
        if (present >> i & 1)
            model_sink_check_is_whole(&destinations[i], end);
}

static void run_for_a_while(void) {
    size_t pace = stream.is_live ? (size_t)random_between(30, 200) : 0;
    for (size_t steps = random_below((size_t)task_count * (stream.is_live ? 1500 : 300)); steps > 0;
         steps--)
        take_turn(true, pace);
}

static unsigned random_sinks(void) {
    return (unsigned)random_between(1, (1 << SINK_COUNT) - 2);
}

static sl_time random_end(void) {
    if (stream.is_live ? !one_in(4) : one_in(2))
        return SL_TIME_MAX;
    sl_time end = random_between(stream.start, stream.horizon);
    return SL_MAX(end - end % stream.tick, stream.start);
}

static void set_up_history(bool is_mutable, bool is_live) {
    static const sl_delivery deliveries[] = {SL_AT_LEAST_ONCE, SL_STAGED, SL_STAGED,
                                             SL_TRANSACTIONAL, SL_TRANSACTIONAL};
    model_stream_generate(&stream, is_mutable, is_live);
    model_database_init(&database, &stream);
    for (size_t i = 0; i < SINK_COUNT; i++) {
        bool is_choosy = is_live && one_in(4);
        destinations[i] = (model_sink){&stream, RANDOM_ITEM(deliveries),
                                       .taken = ~(is_choosy ? stream.tables[1].keys : 0)};
        if (is_choosy)
            sl_string_list_add(&database.sinks_without_second_table, sl_text(sink_names[i]));
    }
    memset(sinks_of, 0, sizeof sinks_of);
    for (uint32_t task = 0; task < MAX_TASKS; task++)
        runs[task] = (task_run){.task = task};
    seal = is_live && one_in(4) ? sl_seal_make("secret") : (sl_seal){0};
    task_count = 1;
    present = random_sinks();
    ordered = one_in(2) ? random_sinks() : 0;
    database.end = random_end();
}

static void tear_down_history(void) {
    for (size_t task = 0; task < MAX_TASKS; task++) {
        for (sink *self = sinks_of[task]; self < sinks_of[task] + SINK_COUNT; self++) {
            sl_entries_free(&self->stored.entries);
            sl_entries_free(&self->own.entries);
        }
    }
    model_database_free(&database);
    model_stream_free(&stream);
}

static void play_history(bool is_mutable, bool is_live, uint32_t max_tasks) {
    set_up_history(is_mutable, is_live);
    for (size_t lives = random_below(is_live ? 6 : 10) + 1; lives-- > 0;) {
        unsigned before = present;
        present = one_in(is_live ? 2 : 4) ? random_sinks() : present;
        ordered = one_in(4) ? random_sinks() : ordered;
        if (lives == 0)
            database.end = is_live || one_in(2) ? SL_TIME_MAX : stream.horizon - 1;
        if (max_tasks > 1 && (present != before || task_count == 1 || one_in(3)))
            rescale((uint32_t)random_between(1, max_tasks), false);
        FOR_EACH_RUN
            start_run(false);
        if (is_live)
            run_for_a_while();
        if (lives == 0 || (!is_live && database.end != SL_TIME_MAX && one_in(4)))
            run_to_the_end();
        if (!is_live)
            run_for_a_while();
        FOR_EACH_RUN
            lose_run();
        database.end = one_in(3) ? random_end() : database.end;
    }
    tear_down_history();
}

static void play_immutable_history(void) {
    play_history(false, false, 1);
}

static void play_mutable_history(void) {
    play_history(true, false, 1);
}

static void play_shared_history(void) {
    play_history(one_in(2), false, MAX_TASKS);
}

static void play_copying_history(void) {
    play_history(one_in(2), true, 1);
}

static void play_shared_copying_history(void) {
    play_history(one_in(2), true, MAX_TASKS);
}

TEST(every_sink_gets_every_record_once_and_in_order_with_bounded_state) {
    for_each_seed(2000, play_immutable_history);
}

TEST(the_same_holds_where_key_ranges_move_between_live_partitions) {
    for_each_seed(2000, play_mutable_history);
}

TEST(the_same_holds_where_a_changing_number_of_tasks_share_the_stream) {
    for_each_seed(400, play_shared_history);
}

TEST(snapshots_and_backfills_give_each_row_once_and_in_its_place_among_the_changes) {
    for_each_seed(1000, play_copying_history);
}

TEST(they_do_so_too_where_a_changing_number_of_tasks_share_the_stream) {
    for_each_seed(100, play_shared_copying_history);
}

/* An argument is a pattern for the names of the tests to run. */
int main(int argc, char **argv) {
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    sl_log_configure(SL_LOG_ERROR, SL_LOG_TEXT);
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(every_sink_gets_every_record_once_and_in_order_with_bounded_state),
        SEEDED_TEST(the_same_holds_where_key_ranges_move_between_live_partitions),
        SEEDED_TEST(the_same_holds_where_a_changing_number_of_tasks_share_the_stream),
        SEEDED_TEST(snapshots_and_backfills_give_each_row_once_and_in_its_place_among_the_changes),
        SEEDED_TEST(they_do_so_too_where_a_changing_number_of_tasks_share_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
