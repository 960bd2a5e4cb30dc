/* Drives the pure parts of the engine and the reader through random streams, schedules, crashes and
 * changes of configuration, wired together as pipeline.c, lane.c, peers.c, regroup.c and reader.c
 * wire them. */
#include "checkpoint/codec.h"
#include "checkpoint/join.h"
#include "checkpoint/resume.h"
#include "checkpoint/scheduler.h"
#include "checkpoint/task_merge.h"
#include "spanner/stream/partition_state.h"
#include "stream_model.h"
#include "support.h"

enum { SINK_COUNT = 4, MAX_SINKS = 3, MAX_TASKS = 3, THREAD_COUNT = 2, STEPS_TO_A_STALL = 200000 };

static const char *const sink_names[SINK_COUNT] = {"a", "b", "c", "d"};

/* How many records of each key a sink has. They must be the first ones. */
typedef struct holdings {
    size_t of_key[MAX_KEYS];
} holdings;

/* A durable checkpoint, and what the sink held when it was committed. */
typedef struct saved {
    sl_entries entries;
    holdings held;
} saved;

typedef struct sink {
    bool transactional;
    saved stored, own;
    sl_time low_watermark;
} sink;

typedef struct sink_index {
    sink *sink;
    sl_checkpoint *checkpoint;
    holdings held;
    size_t cursor, pass_odds, commit_odds;
    bool has_committed;
} sink_index;

typedef struct batch {
    sl_progress_events events;
    SL_VECTOR(const model_record *) records; /* By mark. */
    sl_checkpoint *peer_checkpoint;
    holdings news_held;
} batch;

typedef struct reader {
    sl_partition_state progress;
    model_query query;
    size_t thread;
} reader;

/* The stream and the sinks survive a crash. */
static model_stream stream;
static sink sinks_of[MAX_TASKS][SINK_COUNT];
static uint32_t task_count;
static unsigned present; /* A bit for each sink in the configuration. */

typedef struct task_run {
    uint32_t task;
    sl_scheduler_limits limits;
    sl_checkpoint *read_state;
    sl_scheduler_state state;
    size_t finished_limit, slow_key;
    sink_index sinks[MAX_SINKS];
    size_t sink_count;
    sl_time window;
    reader readers[MAX_PARTITIONS];
    size_t reader_count;
    batch open[THREAD_COUNT];
    SL_VECTOR(batch) queue;
    bool crashed;
} task_run;

static task_run runs[MAX_TASKS];
static task_run *run; /* The one whose turn it is. */

static sl_error err;

/* Checks ---------------------------------------------------------------------------------------*/

static void check_all_held_before(const holdings *held, sl_time time) {
    for (size_t i = 0; i < stream.record_count && stream.records[i].time < time; i++) {
        const model_record *record = &stream.records[i];
        require(record->time < stream.start || record->rank < held->of_key[record->key],
                "lost: a record at %d, below %d", (int)record->time, (int)time);
    }
}

static void check_low_watermark(sink *self, const sl_checkpoint *checkpoint, const holdings *held) {
    require(checkpoint->low_watermark >= self->low_watermark, "a floor fell");
    self->low_watermark = checkpoint->low_watermark;
    check_all_held_before(held, checkpoint->low_watermark);
}

static void check_nothing_stale_is_stored(const sl_entries *entries, sl_time low_watermark) {
    size_t count = 0, limit = 1; /* The header. */
    SL_FOR_EACH (entry, &entries->all)
        count += entry->value.data != NULL;
    for (size_t i = 0; i < stream.partition_count; i++)
        limit += stream.partitions[i].end >= low_watermark;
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

static size_t count_started(void) {
    size_t count = 0;
    SL_FOR_EACH (partition, &run->read_state->partitions)
        count += (*partition)->phase == SL_PARTITION_READING;
    return count;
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
    require(stream.is_mutable || run->reader_count < MAX_KEYS,
            "reordered: a key is read from two partitions at once");
    for (size_t i = 0; i < run->reader_count; i++)
        require(strcmp(run->readers[i].query.partition->token, partition->token) != 0,
                "repeated: %s is read twice at once", partition->token);
    reader *self = &run->readers[run->reader_count++];
    *self = (reader){
        .progress = sl_partition_state_make(partition->token, &partition->position, run->window),
        .thread = random_below(THREAD_COUNT)};
    begin_query(self, model_stream_find(&stream, partition->token));
}

static void add_event(reader *self, sl_progress_event event, const model_record *record) {
    batch *open = &run->open[self->thread];
    event.partition = sl_progress_events_add_partition(&open->events, self->query.partition->token);
    *SL_PUSH(&open->events.all) = event;
    *SL_PUSH(&open->records) = record;
}

static void add_event_for_each(reader *self, sl_progress_event_kind kind, sl_time time,
                               const sl_string_list *others) {
    batch *open = &run->open[self->thread];
    sl_progress_event event = {.kind = kind, .time = time};
    event.partition = sl_progress_events_add_partition(&open->events, self->query.partition->token);
    sl_progress_events_add_for_each(&open->events, event, others);
    while (open->records.count < open->events.all.count)
        *SL_PUSH(&open->records) = NULL;
}

static void free_reader(reader *self) {
    sl_partition_state_free(&self->progress);
    *self = run->readers[--run->reader_count];
}

static void end_query(reader *self) {
    sl_partition_state *progress = &self->progress;
    sl_query_outcome verdict = sl_partition_state_query_ended(progress, 2 * stream.horizon);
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
    SL_AUTO(sl_string_list_free) sl_string_list destinations = tokens_of(&event->destination, 1);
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
    add_event_for_each(self, SL_EVENT_MOVED_OUT, event->time, &destinations);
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

static void step_reader(reader *self) {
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
        expect_ok(sl_partition_state_children(&self->progress, reply.time, &reply.children, &err),
                  &err);
        sl_children_free(&reply.children);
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

/* The head and the sink runners
 * -----------------------------------------------------------------------*/

static void publish(batch *open) {
    if (open->events.all.count == 0)
        return;
    expect_ok(sl_checkpoint_apply(run->read_state, &open->events, NULL, &err), &err);
    *SL_PUSH(&run->queue) = *open;
    *open = (batch){0};
}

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
}

static void hold_too(holdings *held, const holdings *more) {
    for (size_t key = 0; key < MAX_KEYS; key++)
        held->of_key[key] = SL_MAX(held->of_key[key], more->of_key[key]);
}

static sl_checkpoint *load(const saved *copy) {
    sl_checkpoint *checkpoint;
    expect_ok(sl_checkpoint_decode(&copy->entries, &checkpoint, &err), &err);
    return checkpoint;
}

static void hear_from(uint32_t peer) {
    sl_checkpoint *stored[SINK_COUNT];
    size_t count = 0;
    batch told = {0};
    for (size_t i = 0; i < SINK_COUNT; i++) {
        if (!(present >> i & 1))
            continue;
        const saved *copy = &sinks_of[peer][i].stored;
        for (size_t key = 0; key < MAX_KEYS; key++)
            if (count == 0 || copy->held.of_key[key] < told.news_held.of_key[key])
                told.news_held.of_key[key] = copy->held.of_key[key];
        stored[count++] = load(copy);
    }
    told.peer_checkpoint = sl_scheduler_intersect((const sl_checkpoint *const *)stored, count);
    while (count > 0)
        sl_checkpoint_free(&stored[--count]);
    sl_checkpoint_join(run->read_state, told.peer_checkpoint);
    *SL_PUSH(&run->queue) = told;
}

static void pass_batch(sink_index *self) {
    const batch *next = &run->queue.items[self->cursor++];
    if (next->peer_checkpoint != NULL) {
        sl_checkpoint_join(self->checkpoint, next->peer_checkpoint);
        hold_too(&self->held, &next->news_held);
    }
    SL_AUTO_FREE bool *is_new = sl_alloc(next->events.all.count);
    expect_ok(sl_checkpoint_apply(self->checkpoint, &next->events, is_new, &err), &err);
    for (size_t i = 0; i < next->events.all.count; i++) {
        if (!is_new[i])
            continue;
        const model_record *record = next->records.items[i];
        size_t due = self->held.of_key[record->key]++;
        require(record->rank == due, "%s: key %zu got its record %zu, but %zu was due",
                record->rank < due ? "repeated" : "lost or reordered", record->key, record->rank,
                due);
    }
}

static void save(saved *copy, const sl_entries *changes, const sink_index *self) {
    SL_FOR_EACH (entry, &changes->all)
        sl_entries_put(&copy->entries, entry->key, entry->value);
    copy->held = self->held;
    check_nothing_stale_is_stored(&copy->entries, self->checkpoint->low_watermark);
}

static void commit(sink_index *self, bool may_crash) {
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    if (!self->has_committed)
        SL_FOR_EACH (entry, &self->sink->own.entries.all)
            sl_entries_put(&changes, entry->key, (sl_bytes){0});
    self->has_committed = true;
    sl_checkpoint_encode_changes(self->checkpoint, &changes);
    check_low_watermark(self->sink, self->checkpoint, &self->held);
    if (self->sink->transactional) {
        save(&self->sink->own, &changes, self);
        run->crashed = may_crash && one_in(16);
    }
    if (!run->crashed)
        save(&self->sink->stored, &changes, self);
}

static bool has_laggard(void) {
    for (size_t i = 0; i < run->sink_count; i++)
        if (run->sinks[i].cursor + 3 < run->queue.count)
            return true;
    return false;
}

static void step(bool may_crash) {
    sink_index *self = &run->sinks[random_below(run->sink_count)];
    size_t choice = random_below(10);
    /* As with a full budget. Otherwise the peers would wait behind heartbeats for ever. */
    if (task_count > 1 && has_laggard())
        choice = SL_MAX(choice, 7);
    if (task_count > 1 && one_in(12) && !has_laggard())
        hear_from((run->task + 1 + (uint32_t)random_below(task_count - 1)) % task_count);
    else if (choice < 5 && run->reader_count > 0)
        step_reader(&run->readers[random_below(run->reader_count)]);
    else if (choice == 5)
        publish(&run->open[random_below(THREAD_COUNT)]);
    else if (choice == 6)
        advance();
    else if (choice > 7 && self->cursor < run->queue.count && one_in(self->pass_odds))
        pass_batch(self);
    else if (choice == 7 && one_in(self->commit_odds))
        commit(self, may_crash);
}

/* Runs -----------------------------------------------------------------------------------------*/

static size_t origin_of(const sl_sink_checkpoints *history) {
    return (size_t)((history->origin == SL_RESUME_COPIED ? history->donor : history->name)[0] -
                    'a');
}

/* A sink that the connector no longer has is not opened, so only the stored copy is known. */
static holdings held_by(uint32_t task, size_t index) {
    const sink *self = &sinks_of[task][index];
    holdings held = self->stored.held;
    if (present >> index & 1)
        hold_too(&held, &self->own.held);
    return held;
}

static void add_sink_index(sink *self, sl_checkpoint *checkpoint, holdings held) {
    sink_index *added = &run->sinks[run->sink_count++];
    *added = (sink_index){.sink = self, .checkpoint = checkpoint, .held = held};
    size_t slow = task_count > 1 ? 3 : 8; /* There, each generation of partitions waits for it. */
    added->pass_odds = one_in(3) ? slow : 1;
    added->commit_odds = one_in(3) ? slow : 1;
    check_low_watermark(self, checkpoint, &held);

    SL_AUTO(sl_entries_free) sl_entries all = {0};
    sl_checkpoint_encode_all(checkpoint, &all);
    sl_entries_free(&self->stored.entries);
    save(&self->stored, &all, added);
    checkpoint->header.kept_by_sink = self->transactional;
    sl_checkpoint_mark_unsaved(checkpoint);
}

static sl_resume_sinks histories_of(uint32_t task) {
    const sink *sinks = sinks_of[task];
    sl_resume_sinks histories = {0};
    for (size_t i = 0; i < SINK_COUNT; i++) {
        bool is_present = present >> i & 1;
        if (is_present || sinks[i].stored.entries.all.count > 0)
            *SL_PUSH(&histories) =
                (sl_sink_checkpoints){.name = sink_names[i],
                                      .type = is_present ? "model" : NULL,
                                      .transactional = is_present && sinks[i].transactional,
                                      .stored = load(&sinks[i].stored),
                                      .restored = is_present ? load(&sinks[i].own) : NULL};
    }
    return histories;
}

static void choose(sl_resume_sinks *histories) {
    expect_ok(sl_resume_choose(histories, "stream", &err), &err);
    if (sl_resume_low_watermark(histories) == SL_TIME_MAX)
        sl_resume_begin(histories, "stream",
                        &(sl_beginning){.start = stream.start, .has_stream = true}, 1);
}

static void forget_sinks(void) {
    for (size_t task = 0; task < MAX_TASKS; task++) {
        for (sink *self = sinks_of[task]; self < sinks_of[task] + SINK_COUNT; self++) {
            sl_entries_free(&self->stored.entries);
            sl_entries_free(&self->own.entries);
            *self = (sink){.transactional = self->transactional};
        }
    }
}

/* No task is running. */
static void rescale(uint32_t new_count) {
    SL_AUTO(sl_task_merge_free) sl_task_merge all = {0};
    holdings held[SINK_COUNT] = {0};
    for (uint32_t task = 0; task < MAX_TASKS; task++) {
        SL_AUTO(sl_resume_sinks_free) sl_resume_sinks histories = histories_of(task);
        expect_ok(sl_task_merge_add(&all, &histories, &err), &err);
        for (size_t i = 0; i < SINK_COUNT; i++) {
            holdings more = held_by(task, i);
            hold_too(&held[i], &more);
        }
    }
    choose(&all.sinks);
    task_count = new_count;
    SL_FOR_EACH (merged, &all.sinks) {
        if (merged->type == NULL)
            continue;
        sl_checkpoint_header *header = &merged->chosen->header;
        header->tasks = task_count;
        header->assignment_epoch = all.assignment_epoch + 1;
        header->kept_by_sink = false;
        size_t index = (size_t)(merged->name[0] - 'a');
        require(merged->origin == SL_RESUME_OWN || sinks_of[0][index].stored.entries.all.count == 0,
                "lost: a sink that was put back has skipped ahead");
        for (uint32_t task = 0; task < MAX_TASKS; task++) {
            saved *stored = &sinks_of[task][index].stored;
            sl_entries_free(&stored->entries);
            stored->held = held[origin_of(merged)];
            if (task < task_count)
                sl_checkpoint_encode_all(merged->chosen, &stored->entries);
        }
    }
}

static void start_run(sl_time end) {
    SL_AUTO(sl_resume_sinks_free) sl_resume_sinks histories = histories_of(run->task);
    choose(&histories);
    const sl_checkpoint *checkpoints[MAX_SINKS];
    SL_FOR_EACH (history, &histories) {
        if (history->type == NULL)
            continue;
        checkpoints[run->sink_count] = history->chosen;
        add_sink_index(&sinks_of[run->task][history->name[0] - 'a'], history->chosen,
                       held_by(run->task, origin_of(history)));
        history->chosen = NULL;
    }
    run->read_state = sl_scheduler_intersect(checkpoints, run->sink_count);
    run->limits = (sl_scheduler_limits){end, one_in(4) ? SL_FINISHED_CAP : random_below(4)};
    run->finished_limit =
        SL_MAX(run->limits.finished_cap + stream.key_count, count_finished_above_low_watermark());
    run->window = stream.is_mutable ? random_between(1, 12) : 0;
    run->slow_key = random_below(2 * stream.key_count);
}

static void free_batch(batch *self) {
    sl_progress_events_free(&self->events);
    free(self->records.items);
    sl_checkpoint_free(&self->peer_checkpoint);
}

static void lose_run(void) {
    for (size_t i = 0; i < run->sink_count; i++)
        sl_checkpoint_free(&run->sinks[i].checkpoint);
    for (size_t i = 0; i < run->reader_count; i++)
        sl_partition_state_free(&run->readers[i].progress);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        free_batch(&run->open[i]);
    SL_FOR_EACH (queued, &run->queue)
        free_batch(queued);
    free(run->queue.items);
    sl_checkpoint_free(&run->read_state);
    *run = (task_run){.task = run->task};
}

#define FOR_EACH_RUN for (run = runs; run < runs + task_count; run++)

static bool all_have_read_everything(void) {
    FOR_EACH_RUN
        if (run->state != SL_SCHEDULER_COMPLETE && run->read_state->low_watermark < stream.horizon)
            return false;
    return true;
}

static void run_to_the_end(void) {
    for (size_t steps = 0; !all_have_read_everything();) {
        require(++steps < STEPS_TO_A_STALL, "stalled at %d", (int)run->read_state->low_watermark);
        run = &runs[random_below(task_count)];
        step(false);
    }
    FOR_EACH_RUN {
        sl_time end = SL_MIN(run->limits.end, stream.horizon);
        for (sink_index *self = run->sinks; self < run->sinks + run->sink_count; self++) {
            while (self->cursor < run->queue.count)
                pass_batch(self);
            commit(self, false);
            require(self->sink->low_watermark >= end,
                    "stalled: a sink's floor is short of the end");
            check_all_held_before(&self->held, end + 1);
        }
    }
}

/* Each task crashes by itself, while the others go on. */
static void run_for_a_while(sl_time end) {
    for (size_t steps = random_below(300 * (size_t)task_count); steps > 0; steps--) {
        run = &runs[random_below(task_count)];
        step(true);
        if (run->crashed || (task_count > 1 && one_in(200))) {
            lose_run();
            start_run(end);
        }
    }
}

static unsigned random_sinks(void) {
    return (unsigned)random_between(1, (1 << SINK_COUNT) - 2);
}

static sl_time random_end(void) {
    return one_in(2) ? SL_TIME_MAX : random_between(stream.start, stream.horizon);
}

static void play_history(bool is_mutable, uint32_t max_tasks) {
    model_stream_generate(&stream, is_mutable);
    for (size_t i = 0; i < SINK_COUNT; i++) {
        bool transactional = one_in(3);
        for (uint32_t task = 0; task < MAX_TASKS; task++) {
            sinks_of[task][i] = (sink){.transactional = transactional};
            runs[task] = (task_run){.task = task};
        }
    }
    task_count = 1;
    present = random_sinks();
    sl_time end = random_end();
    for (size_t lives = random_below(10) + 1; lives-- > 0;) {
        unsigned before = present;
        present = one_in(4) ? random_sinks() : present;
        if (max_tasks > 1 && (present != before || task_count == 1 || one_in(3)))
            rescale((uint32_t)random_between(1, max_tasks));
        if (lives == 0)
            end = one_in(2) ? SL_TIME_MAX : stream.horizon - 1;
        FOR_EACH_RUN
            start_run(end);
        if (lives == 0 || (end != SL_TIME_MAX && one_in(4)))
            run_to_the_end();
        run_for_a_while(end);
        FOR_EACH_RUN
            lose_run();
        end = one_in(3) ? random_end() : end;
    }
    forget_sinks();
    model_stream_free(&stream);
}

static void play_immutable_history(void) {
    play_history(false, 1);
}

static void play_mutable_history(void) {
    play_history(true, 1);
}

static void play_shared_history(void) {
    play_history(one_in(2), MAX_TASKS);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(every_sink_gets_every_record_once_and_in_order_with_bounded_state),
        SEEDED_TEST(the_same_holds_where_key_ranges_move_between_live_partitions),
        SEEDED_TEST(the_same_holds_where_a_changing_number_of_tasks_share_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
