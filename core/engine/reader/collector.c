#include "engine/reader/collector.h"

#include <sys/queue.h>

#include "base/os/clock.h"
#include "engine/reader/throttle.h"

enum {
    /* How long a record waits for others to share its batch; and at most, while a sink runner is
       busy. */
    LINGER_MS = 5,
    LONGEST_LINGER_MS = 250,
    ADMITTED_SLOTS = 4096,
    /* How much of one record is encoded here. Reader threads are many, so all of a usual one is. */
    BATCHES_FOR_ONE_RECORD = 8,
};

typedef struct output {
    sl_partition_output base;
    sl_collector *collector;
    char *token, *clear_token; /* As the engine knows it, and as the source does. */
    sl_assigned_partition assignment;
    const sl_reader_ops *kind;
    sl_read *read;
    sl_throttled throttled;
    sl_buffer chunk_start; /* The bound that a chunk began after, */
    sl_copied copied;      /* and what its events share. Any other read is for all sinks. */
    uint64_t batch_number; /* The last batch that it was in, */
    uint32_t place;        /* its token's place there, */
    sl_time published;     /* and where it was before that. */
    LIST_ENTRY(output) link;
} output;

struct sl_collector {
    sl_reader_timer timer;
    sl_collector_shared *shared;
    sl_reader_thread *thread;
    sl_loop *loop;
    struct {
        const sl_reader_ops *kind;
        sl_reader *reader; /* NULL until there is a partition of its kind. */
    } readers[2];          /* By whether that is a scan. */
    bool failed;           /* A record could not be taken, so none after it may be. */

    sl_batch_builder builder;
    sl_map table_cache;
    uint64_t admitted[ADMITTED_SLOTS]; /* Hashes of tables and columns that the guard has seen. */
    uint64_t ticket;        /* Until the guard has answered it, nothing is published or decoded. */
    sl_record_batch *batch; /* NULL while there is nothing to publish. */
    uint64_t batch_number, batch_changes;
    size_t full_bytes;
    int64_t publish_ms, last_publish_ms; /* When to consider it, and by when to do it. */

    LIST_HEAD(, output) outputs;
    sl_throttle throttle;
};

static inline bool is_held_back(sl_collector *collector) {
    if (SL_UNLIKELY(collector->ticket != 0) &&
        sl_table_guard_has_answered(collector->shared->batching.guard, collector->ticket))
        collector->ticket = 0;
    return collector->ticket != 0;
}

static void publish(sl_collector *collector) {
    collector->publish_ms = SL_NEVER;
    if (collector->batch == NULL)
        return;
    if (is_held_back(collector)) {
        collector->publish_ms = sl_clock_ms() + LINGER_MS;
        return;
    }
    sl_read_state_publish(collector->shared->read_state, collector->batch);
    atomic_fetch_add(&collector->shared->changes_read, collector->batch_changes);
    collector->batch = NULL;
    collector->batch_changes = 0;
}

/* While other batches are queued, lets this one grow: it would wait anyway, and a sink runner gets
 * through a few large batches faster than many small ones.
 */
static void publish_or_linger(sl_collector *collector, int64_t now_ms) {
    if (now_ms < collector->last_publish_ms && atomic_load(&collector->shared->budget->queued) > 0)
        collector->publish_ms = now_ms + LINGER_MS;
    else
        publish(collector);
}

/* Makes sure of an open batch, and gives the partition's place in it. */
static inline uint32_t place_of(output *self) {
    sl_collector *collector = self->collector;
    if (SL_UNLIKELY(collector->batch == NULL)) {
        collector->batch = sl_queue_new_batch(collector->shared->read_state->queue);
        collector->batch_number++;
        int64_t now_ms = sl_clock_ms();
        collector->publish_ms = now_ms + LINGER_MS;
        collector->last_publish_ms = now_ms + LONGEST_LINGER_MS;
    }
    if (self->batch_number != collector->batch_number) {
        self->batch_number = collector->batch_number;
        self->published = self->throttled.reached;
        self->place = sl_progress_events_add_partition(&collector->batch->events, self->token);
        if (self->assignment.chunk != NULL)
            sl_progress_events_set_chunk_start(&collector->batch->events, &self->copied,
                                               sl_buffer_bytes(&self->chunk_start));
    }
    return self->place;
}

static inline void finish_row(output *self) {
    sl_collector *collector = self->collector;
    if (sl_record_batch_used_bytes(collector->batch) >= collector->full_bytes)
        publish(collector);
    sl_budget_end_overdraft(collector->shared->budget, &self->throttled.share);
}

static void add_event(output *self, sl_progress_event event) {
    if (self->collector->failed)
        return;
    event.partition = place_of(self);
    *SL_PUSH(&self->collector->batch->events.all) = event;
    finish_row(self);
}

static void free_output(output *self) {
    sl_collector *collector = self->collector;
    sl_throttle_remove(&collector->throttle, &self->throttled);
    sl_reader_pool_unclaim(collector->thread);
    LIST_REMOVE(self, link);
    free(self->token);
    free(self->clear_token);
    sl_buffer_free(&self->chunk_start);
    free(self);
}

static void fail(sl_collector *collector, const sl_error *err) {
    collector->failed = true;
    sl_task_events_fail(collector->shared->read_state->task_events, err);
}

/* NULL once the collector has failed. */
static inline const sl_table *table_of(sl_collector *collector, const sl_change_record *record) {
    const sl_table *table =
        sl_table_routes_get(collector->shared->tables, &collector->table_cache, record->table);
    if (SL_UNLIKELY(table == NULL)) {
        sl_error err;
        sl_fail(&err, SL_RETRY, "more than %d tables have been seen in one run", SL_MAX_TABLES);
        fail(collector, &err);
    }
    return SL_UNLIKELY(collector->failed) ? NULL : table;
}

static sl_needs on_needs(sl_partition_output *base, const sl_change_record *record) {
    sl_collector *collector = ((output *)base)->collector;
    const sl_table *table = table_of(collector, record);
    return table != NULL ? sl_batch_builder_needs(&collector->builder, table, record) : 0;
}

static bool on_takes_table(sl_partition_output *base, sl_bytes name) {
    sl_collector *collector = ((output *)base)->collector;
    const sl_table *table =
        sl_table_routes_get(collector->shared->tables, &collector->table_cache, name);
    return table == NULL ||
           (table->sinks[SL_INSERT] | table->sinks[SL_UPDATE] | table->sinks[SL_DELETE]) != 0;
}

static bool ask_guard(sl_collector *collector, const sl_change_record *record) {
    sl_error err;
    uint64_t ticket = collector->ticket;
    if (sl_table_guard_admit(collector->shared->batching.guard, record, &ticket, &err) != SL_OK) {
        fail(collector, &err);
        return false;
    }
    if (ticket > collector->ticket) {
        publish(collector); /* What came before the record is not in doubt. */
        collector->ticket = ticket;
        sl_task_events_nudge(collector->shared->read_state->task_events);
    }
    return true;
}

static inline bool is_admitted(sl_collector *collector, const sl_table *table,
                               const sl_change_record *record) {
    uint64_t hash = record->columns.digest[0] + table->index + 1;
    uint64_t *slot = &collector->admitted[hash % ADMITTED_SLOTS];
    if (SL_UNLIKELY(*slot != hash) && ask_guard(collector, record))
        *slot = hash;
    return *slot == hash;
}

/* Adds the record's outputs, and gives the place for its event. NULL once the collector has failed.
 */
static inline sl_progress_event *add_record(output *self, const sl_change_record *record) {
    sl_collector *collector = self->collector;
    const sl_table *table = table_of(collector, record);
    if (table == NULL || !is_admitted(collector, table, record))
        return NULL;
    uint32_t place = place_of(self);
    size_t size = collector->batch->bytes.size;
    sl_error err;
    if (SL_UNLIKELY(sl_batch_builder_add(&collector->builder, collector->batch, table, record,
                                         self->copied.sinks, &err) != SL_OK)) {
        fail(collector, &err);
        return NULL;
    }
    if (collector->shared->read_state->has_commit_order && record->row_order.size == 0)
        sl_lead_add(&self->throttled.lead, record->commit_time,
                    collector->batch->bytes.size - size);
    collector->batch_changes += record->mod_count;
    sl_progress_event *event = SL_PUSH(&collector->batch->events.all);
    *event = (sl_progress_event){.kind = SL_EVENT_RECORD,
                                 .partition = place,
                                 .time = record->commit_time,
                                 .identity = record->identity};
    return event;
}

static void on_record(sl_partition_output *base, const sl_change_record *record) {
    output *self = (output *)base;
    if (add_record(self, record) != NULL)
        finish_row(self);
    self->throttled.reached = record->commit_time;
}

/* Adds the record's outputs, if there is a record, and an event with that cursor for the caller to
 * complete. NULL once the collector has failed. */
static inline sl_progress_event *add_row(output *self, const sl_change_record *record,
                                         sl_bytes cursor) {
    sl_progress_event *event = record != NULL ? add_record(self, record) : NULL;
    if (self->collector->failed)
        return NULL;
    if (event == NULL) {
        uint32_t place = place_of(self);
        event = SL_PUSH(&self->collector->batch->events.all);
        *event = (sl_progress_event){.partition = place};
    }
    sl_progress_events_set_cursor(&self->collector->batch->events, event, cursor);
    return event;
}

static void on_row(sl_partition_output *base, const sl_change_record *record, sl_time time,
                   sl_bytes cursor) {
    output *self = (output *)base;
    sl_progress_event *event = add_row(self, record, cursor);
    if (event == NULL)
        return;
    event->kind = SL_EVENT_ROW;
    event->time = time;
    finish_row(self);
}

static void on_copied(sl_partition_output *base, const sl_change_record *record, sl_bytes bound) {
    output *self = (output *)base;
    sl_progress_event *event = add_row(self, record, bound);
    if (event == NULL)
        return;
    event->kind = SL_EVENT_COPIED;
    event->time = self->assignment.chunk->time;
    event->copied = self->copied;
    event->copied.has_row = record != NULL;
    finish_row(self);
}

static void on_end_page(sl_partition_output *base) {
    output *self = (output *)base;
    (void)place_of(self);
    self->collector->batch->ends_page = true;
    publish(self->collector);
}

static void on_reached(sl_partition_output *base, sl_time time) {
    add_event((output *)base, (sl_progress_event){.kind = SL_EVENT_REACHED, .time = time});
    ((output *)base)->throttled.reached = time;
}

/* Puts all the events in one batch. Otherwise a partition that is parked for several sources could
 * be started again after the first event. */
static void add_event_for_each(output *self, sl_progress_event_kind kind, sl_time time,
                               const sl_string_list *others) {
    if (self->collector->failed)
        return;
    sl_progress_event event = {.kind = kind, .partition = place_of(self), .time = time};
    sl_record_batch *batch = self->collector->batch;
    size_t size = sl_record_batch_used_bytes(batch);
    sl_progress_events_add_for_each(&batch->events, event, others);
    /* These wait behind a gate as changes do. */
    if (self->collector->shared->read_state->has_commit_order)
        sl_lead_add(&self->throttled.lead, self->throttled.reached,
                    sl_record_batch_used_bytes(batch) - size);
    finish_row(self);
}

static void on_announced(sl_partition_output *base, sl_time start, const sl_string_list *tokens) {
    add_event_for_each((output *)base, SL_EVENT_ANNOUNCED, start, tokens);
}

static void on_moved_out(sl_partition_output *base, sl_time time,
                         const sl_string_list *destinations) {
    add_event_for_each((output *)base, SL_EVENT_MOVED_OUT, time, destinations);
    ((output *)base)->throttled.reached = time;
}

static bool on_may_move_in(sl_partition_output *base, sl_time time, const sl_string_list *sources) {
    output *self = (output *)base;
    sl_read_state *read_state = self->collector->shared->read_state;
    if (sl_read_state_may_move_in(read_state, self->token, time, sources))
        return true;
    /* What it would wait for may be in this thread's own batch. */
    publish(self->collector);
    return sl_read_state_may_move_in(read_state, self->token, time, sources);
}

static void on_hold(sl_partition_output *base, size_t bytes) {
    output *self = (output *)base;
    sl_budget_hold(self->collector->shared->budget, &self->throttled.share, bytes);
}

static bool on_set_aside(sl_partition_output *base, size_t bytes, bool is_needed) {
    output *self = (output *)base;
    return sl_window_grant_renew(&self->throttled.share.window,
                                 self->collector->shared->budget->worker, bytes, is_needed,
                                 sl_clock_coarse_ms());
}

static bool on_admit(sl_partition_output *base) {
    output *self = (output *)base;
    sl_collector *collector = self->collector;
    if (sl_throttle_is_held_by_itself(&collector->throttle, &self->throttled, self->published) &&
        self->batch_number == collector->batch_number)
        publish(collector);
    return sl_throttle_admit(&collector->throttle, &self->throttled);
}

static bool on_has_room(sl_partition_output *base, bool first) {
    const sl_budget *budget = ((output *)base)->collector->shared->budget;
    return sl_budget_has_room(budget) || (first && atomic_load(&budget->queued) == 0);
}

/* For a partition's end, since children or the connector's end are waiting for it. */
static void publish_soon(sl_collector *collector) {
    collector->publish_ms = collector->last_publish_ms = 0;
}

static void end_output(output *self) {
    publish_soon(self->collector);
    free_output(self);
}

static void on_named(sl_partition_output *base, sl_time time, const sl_children *children) {
    output *self = (output *)base;
    if (self->collector->failed)
        return;
    sl_children borrowed = *children;
    sl_progress_event end = {
        .kind = SL_EVENT_ENDED, .time = time, .children = &borrowed, .is_unconfirmed = true};
    add_event(self, sl_progress_event_copy(&end));
    publish_soon(self->collector);
}

static void on_ended(sl_partition_output *base, sl_time time, sl_children *children) {
    output *self = (output *)base;
    if (!self->collector->failed) {
        sl_children *owned = sl_alloc(sizeof *owned);
        *owned = *children;
        *children = (sl_children){0};
        add_event(self,
                  (sl_progress_event){.kind = SL_EVENT_ENDED, .time = time, .children = owned});
    }
    end_output(self);
}

static void on_drained(sl_partition_output *base, sl_time time) {
    add_event((output *)base, (sl_progress_event){.kind = SL_EVENT_DRAINED, .time = time});
    end_output((output *)base);
}

static void on_parked(sl_partition_output *base, sl_time time, const sl_string_list *sources) {
    add_event_for_each((output *)base, SL_EVENT_PARKED, time, sources);
    end_output((output *)base);
}

static void on_rested(sl_partition_output *base) {
    add_event((output *)base, (sl_progress_event){.kind = SL_EVENT_RESTED});
    end_output((output *)base);
}

static void on_returned(sl_partition_output *base) {
    output *self = (output *)base;
    if (!self->collector->failed) {
        (void)place_of(self);
        *SL_PUSH(&self->collector->batch->returned) = self->assignment.chunk;
    }
    end_output(self);
}

static void on_failed(sl_partition_output *base, const sl_error *err) {
    output *self = (output *)base;
    sl_task_events_fail(self->collector->shared->read_state->task_events, err);
    free_output(self);
}

static bool is_closed(void *collector) {
    return is_held_back(collector);
}

static void resume(sl_throttled *read) {
    output *self = (output *)((char *)read - offsetof(output, throttled));
    self->kind->resume(self->read);
}

static int64_t tick(sl_reader_timer *timer, int64_t now_ms) {
    sl_collector *collector = (sl_collector *)timer;
    sl_throttle *throttle = &collector->throttle;
    bool polls = now_ms >= throttle->poll_ms;
    /* Partitions that are ahead may be waiting for what this thread has yet to publish. */
    if (now_ms >= collector->publish_ms || (polls && !TAILQ_EMPTY(&throttle->ahead)))
        publish_or_linger(collector, now_ms);
    if (polls)
        sl_throttle_poll(throttle, now_ms);
    int64_t source_ms = SL_NEVER;
    for (size_t i = 0; i < SL_COUNT(collector->readers); i++) {
        if (collector->readers[i].reader != NULL) {
            int64_t due_ms = collector->readers[i].kind->tick(collector->readers[i].reader, now_ms);
            source_ms = SL_MIN(source_ms, due_ms);
        }
    }
    return SL_MIN(source_ms, SL_MIN(collector->publish_ms, throttle->poll_ms));
}

static void attach(void *argument) {
    sl_collector *collector = argument;
    collector->loop = sl_reader_pool_add_timer(collector->thread, &collector->timer);
}

static sl_collector *find_or_open(sl_collector_shared *shared, sl_reader_thread *thread) {
    SL_FOR_EACH (each, &shared->collectors)
        if ((*each)->thread == thread)
            return *each;
    const sl_source_type *type = shared->batching.config->source_type;
    size_t full_bytes = sl_queue_batch_bytes(shared->read_state->queue);
    sl_collector *collector = *SL_PUSH(&shared->collectors) = sl_alloc(sizeof *collector);
    *collector = (sl_collector){
        .timer = {.tick = tick},
        .shared = shared,
        .thread = thread,
        .readers = {{.kind = &type->partitions}, {.kind = &type->scans}},
        .builder = sl_batch_builder_make(&shared->batching, BATCHES_FOR_ONE_RECORD * full_bytes),
        .full_bytes = full_bytes,
        .publish_ms = SL_NEVER};
    sl_throttle_init(&collector->throttle,
                     (sl_throttle_setup){shared->budget, shared->read_state, shared->usual_lead,
                                         collector, is_closed, resume});
    sl_reader_pool_post(thread, attach, collector);
    return collector;
}

static void start_output(void *argument) {
    output *self = argument;
    sl_collector *collector = self->collector;
    LIST_INSERT_HEAD(&collector->outputs, self, link);
    bool is_scan =
        self->assignment.chunk != NULL || sl_position_is_scan(&self->assignment.position);
    sl_reader **reader = &collector->readers[is_scan].reader;
    self->kind = collector->readers[is_scan].kind;
    if (*reader == NULL)
        *reader = self->kind->open(collector->shared->source, collector->loop);
    self->read = self->kind->read(*reader, &self->assignment, &self->base);
    sl_position_free(&self->assignment.position);
}

/* On the thread that has the fewest. */
static output *new_output(sl_collector_shared *shared, const char *token) {
    static const sl_partition_output_ops ops = {.needs = on_needs,
                                                .takes_table = on_takes_table,
                                                .record = on_record,
                                                .reached = on_reached,
                                                .named = on_named,
                                                .announced = on_announced,
                                                .moved_out = on_moved_out,
                                                .may_move_in = on_may_move_in,
                                                .hold = on_hold,
                                                .set_aside = on_set_aside,
                                                .admit = on_admit,
                                                .has_room = on_has_room,
                                                .ended = on_ended,
                                                .drained = on_drained,
                                                .parked = on_parked,
                                                .row = on_row,
                                                .end_page = on_end_page,
                                                .copied = on_copied,
                                                .rested = on_rested,
                                                .returned = on_returned,
                                                .failed = on_failed};
    sl_collector *collector = find_or_open(shared, sl_reader_pool_claim(shared->pool));
    output *self = sl_alloc(sizeof *self);
    *self = (output){.base = {&ops},
                     .collector = collector,
                     .token = sl_strdup(token),
                     .throttled.lead = sl_lead_make(),
                     .copied.sinks = UINT32_MAX};
    return self;
}

void sl_collector_read(sl_collector_shared *shared, const sl_partition *partition) {
    output *self = new_output(shared, partition->token);
    self->clear_token = sl_seal_open_token(&shared->seal, partition->token);
    self->throttled.reached = partition->position.time;

    self->assignment = (sl_assigned_partition){self->clear_token,
                                               partition->start,
                                               sl_position_copy(&partition->position),
                                               sl_buffer_bytes(&shared->least_cursor),
                                               partition->sink_positions,
                                               .end = shared->end};
    sl_reader_pool_post(self->collector->thread, start_output, self);
}

void sl_collector_read_chunk(sl_collector_shared *shared, sl_chunk *chunk) {
    output *self = new_output(shared, chunk->table);
    sl_buffer_add(&self->chunk_start, sl_buffer_bytes(&chunk->range.after));
    self->copied.sinks = chunk->sinks;
    self->assignment = (sl_assigned_partition){.token = self->token, .chunk = chunk};
    sl_reader_pool_post(self->collector->thread, start_output, self);
}

static void detach(void *argument) {
    sl_collector *collector = argument;
    for (size_t i = 0; i < SL_COUNT(collector->readers); i++)
        if (collector->readers[i].reader != NULL)
            collector->readers[i].kind->close(collector->readers[i].reader);
    while (!LIST_EMPTY(&collector->outputs))
        free_output(LIST_FIRST(&collector->outputs));
    publish(collector);
    /* A batch that is still held back is read again by the next run. */
    sl_record_batch_free(collector->batch);
    sl_reader_pool_remove_timer(&collector->timer);
}

void sl_collector_close_all(sl_collector_shared *shared) {
    SL_FOR_EACH (each, &shared->collectors) {
        sl_reader_pool_call((*each)->thread, detach, *each);
        sl_batch_builder_free(&(*each)->builder);
        sl_map_free(&(*each)->table_cache);
        free(*each);
    }
    free(shared->collectors.items);
}
