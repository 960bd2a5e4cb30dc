#include "engine/reader/collector.h"

#include <sys/queue.h>

#include "base/os/clock.h"

enum {
    /* How long a record waits for others to share its parcel; and at most, while a lane is busy. */
    LINGER_MS = 5,
    LONGEST_LINGER_MS = 250,
    /* Held-back partitions poll the budget, less often the longer a sink stalls. That spares the
     * lanes from ever waking a reader. */
    FIRST_POLL_MS = 1,
    LONGEST_POLL_MS = 16,
    ADMITTED_SLOTS = 4096,
};

typedef struct feed {
    sl_feed base;
    sl_intake *intake;
    char *token, *clear_token; /* As the engine knows it, and as the source does. */
    sl_assignment assignment;
    const sl_reader_ops *kind;
    sl_read *read;
    sl_account account;
    uint64_t parcel_number; /* The last parcel that it was in, */
    uint32_t place;         /* and its token's place there. */
    LIST_ENTRY(feed) link;
    TAILQ_ENTRY(feed) waiting_link;
    bool is_waiting;
} feed;

struct sl_intake {
    sl_tenant tenant;
    sl_intake_shared *shared;
    sl_pool_thread *thread;
    sl_loop *loop;
    struct {
        const sl_reader_ops *kind;
        sl_reader *reader; /* NULL until there is a partition of its kind. */
    } readers[2];          /* By whether that is a scan. */
    bool failed;           /* A record could not be taken, so none after it may be. */

    sl_packer packer;
    sl_map table_cache;
    uint64_t admitted[ADMITTED_SLOTS]; /* Hashes of tables and columns that the guard has seen. */
    uint64_t ticket;   /* Until the guard has answered it, nothing is published or decoded. */
    sl_parcel *parcel; /* NULL while there is nothing to publish. */
    uint64_t parcel_number, parcel_changes;
    size_t full_bytes;
    int64_t publish_ms, last_publish_ms; /* When to consider it, and by when to do it. */

    LIST_HEAD(, feed) feeds;
    TAILQ_HEAD(, feed) waiting;
    int64_t poll_ms, poll_interval_ms;
};

static inline bool is_held_back(sl_intake *intake) {
    if (SL_UNLIKELY(intake->ticket != 0) &&
        sl_table_guard_has_answered(intake->shared->packing.guard, intake->ticket))
        intake->ticket = 0;
    return intake->ticket != 0;
}

static void publish(sl_intake *intake) {
    intake->publish_ms = SL_NEVER;
    if (intake->parcel == NULL)
        return;
    if (is_held_back(intake)) {
        intake->publish_ms = sl_clock_ms() + LINGER_MS;
        return;
    }
    sl_head_publish(intake->shared->head, intake->parcel);
    atomic_fetch_add(&intake->shared->changes_read, intake->parcel_changes);
    intake->parcel = NULL;
    intake->parcel_changes = 0;
}

static void publish_soon(sl_intake *intake) {
    intake->publish_ms = intake->last_publish_ms = 0;
}

/* Behind other parcels it would wait anyway, and a lane gets through few large ones faster. */
static void publish_or_linger(sl_intake *intake, int64_t now_ms) {
    if (now_ms < intake->last_publish_ms && atomic_load(&intake->shared->budget->queued) > 0)
        intake->publish_ms = now_ms + LINGER_MS;
    else
        publish(intake);
}

/* Makes sure of an open parcel, and gives the partition's place in it. */
static inline uint32_t place_of(feed *self) {
    sl_intake *intake = self->intake;
    if (SL_UNLIKELY(intake->parcel == NULL)) {
        intake->parcel = sl_queue_new_parcel(intake->shared->head->queue);
        intake->parcel_number++;
        int64_t now_ms = sl_clock_ms();
        intake->publish_ms = now_ms + LINGER_MS;
        intake->last_publish_ms = now_ms + LONGEST_LINGER_MS;
    }
    if (self->parcel_number != intake->parcel_number) {
        self->parcel_number = intake->parcel_number;
        self->place = sl_marks_add_partition(&intake->parcel->marks, self->token);
    }
    return self->place;
}

static inline void finish_row(feed *self) {
    sl_intake *intake = self->intake;
    if (sl_parcel_used_bytes(intake->parcel) >= intake->full_bytes)
        publish(intake);
    sl_budget_end_overdraft(intake->shared->budget, &self->account);
}

static void add_mark(feed *self, sl_mark mark) {
    mark.partition = place_of(self);
    *SL_PUSH(&self->intake->parcel->marks.all) = mark;
    finish_row(self);
}

static void free_feed(feed *self) {
    sl_intake *intake = self->intake;
    sl_budget_hold(intake->shared->budget, &self->account, 0);
    sl_budget_set_aside(intake->shared->budget, &self->account, 0);
    sl_pool_unclaim(intake->thread);
    if (self->is_waiting)
        TAILQ_REMOVE(&intake->waiting, self, waiting_link);
    LIST_REMOVE(self, link);
    free(self->token);
    free(self->clear_token);
    free(self);
}

static void fail(sl_intake *intake, const sl_error *err) {
    intake->failed = true;
    sl_signals_fail(intake->shared->head->signals, err);
}

/* NULL once the intake has failed. */
static inline const sl_table *table_of(sl_intake *intake, const sl_change_record *record) {
    const sl_table *table =
        sl_tables_get(intake->shared->tables, &intake->table_cache, record->table);
    if (SL_UNLIKELY(table == NULL)) {
        sl_error err;
        sl_fail(&err, SL_RETRY, "more than %d tables have been seen in one run", SL_MAX_TABLES);
        fail(intake, &err);
    }
    return SL_UNLIKELY(intake->failed) ? NULL : table;
}

static sl_needs on_needs(sl_feed *base, const sl_change_record *record) {
    sl_intake *intake = ((feed *)base)->intake;
    const sl_table *table = table_of(intake, record);
    return table != NULL ? sl_packer_needs(&intake->packer, table, record) : 0;
}

static bool ask_guard(sl_intake *intake, const sl_change_record *record) {
    sl_error err;
    uint64_t ticket = intake->ticket;
    if (sl_table_guard_admit(intake->shared->packing.guard, record, &ticket, &err) != SL_OK) {
        fail(intake, &err);
        return false;
    }
    if (ticket > intake->ticket) {
        publish(intake); /* What came before the record is not in doubt. */
        intake->ticket = ticket;
        sl_signals_nudge(intake->shared->head->signals);
    }
    return true;
}

static inline bool is_admitted(sl_intake *intake, const sl_table *table,
                               const sl_change_record *record) {
    uint64_t hash = record->columns.digest[0] + table->index + 1;
    uint64_t *slot = &intake->admitted[hash % ADMITTED_SLOTS];
    if (SL_UNLIKELY(*slot != hash) && ask_guard(intake, record))
        *slot = hash;
    return *slot == hash;
}

/* Adds the record's outputs, and gives the place for its mark. NULL once the intake has failed. */
static inline sl_mark *add_record(feed *self, const sl_change_record *record) {
    sl_intake *intake = self->intake;
    const sl_table *table = table_of(intake, record);
    if (table == NULL || !is_admitted(intake, table, record))
        return NULL;
    uint32_t place = place_of(self);
    sl_error err;
    if (SL_UNLIKELY(sl_packer_add(&intake->packer, intake->parcel, table, record, &err) != SL_OK)) {
        fail(intake, &err);
        return NULL;
    }
    intake->parcel_changes += record->mod_count;
    sl_mark *mark = SL_PUSH(&intake->parcel->marks.all);
    *mark = (sl_mark){.kind = SL_MARK_RECORD,
                      .partition = place,
                      .time = record->commit_time,
                      .identity = record->identity};
    return mark;
}

static void on_record(sl_feed *base, const sl_change_record *record) {
    if (add_record((feed *)base, record) != NULL)
        finish_row((feed *)base);
}

static void on_row(sl_feed *base, const sl_change_record *record, sl_time time, sl_bytes cursor) {
    feed *self = (feed *)base;
    sl_mark *mark = record != NULL ? add_record(self, record) : NULL;
    if (self->intake->failed)
        return;
    if (mark == NULL) {
        uint32_t place = place_of(self);
        mark = SL_PUSH(&self->intake->parcel->marks.all);
        *mark = (sl_mark){.partition = place};
    }
    mark->kind = SL_MARK_ROW;
    mark->time = time;
    sl_marks_set_cursor(&self->intake->parcel->marks, mark, cursor);
    finish_row(self);
}

static void on_end_page(sl_feed *base) {
    feed *self = (feed *)base;
    (void)place_of(self);
    self->intake->parcel->ends_page = true;
    publish(self->intake);
}

static void on_reached(sl_feed *base, sl_time time) {
    feed *self = (feed *)base;
    if (!self->intake->failed)
        add_mark(self, (sl_mark){.kind = SL_MARK_REACHED, .time = time});
}

/* All in one parcel, or a partition could be started again between its marks of being parked. */
static void add_mark_for_each(feed *self, sl_mark_kind kind, sl_time time,
                              const sl_string_list *others) {
    if (self->intake->failed)
        return;
    sl_mark mark = {.kind = kind, .partition = place_of(self), .time = time};
    sl_marks_add_for_each(&self->intake->parcel->marks, mark, others);
    finish_row(self);
}

static void on_announced(sl_feed *base, sl_time start, const sl_string_list *tokens) {
    add_mark_for_each((feed *)base, SL_MARK_ANNOUNCED, start, tokens);
}

static void on_moved_out(sl_feed *base, sl_time time, const sl_string_list *destinations) {
    add_mark_for_each((feed *)base, SL_MARK_MOVED_OUT, time, destinations);
}

static bool on_may_move_in(sl_feed *base, sl_time time, const sl_string_list *sources) {
    feed *self = (feed *)base;
    sl_head *head = self->intake->shared->head;
    if (sl_head_may_move_in(head, self->token, time, sources))
        return true;
    /* What it would wait for may be in this thread's own parcel. */
    publish(self->intake);
    return sl_head_may_move_in(head, self->token, time, sources);
}

static void on_hold(sl_feed *base, size_t bytes) {
    feed *self = (feed *)base;
    sl_budget_hold(self->intake->shared->budget, &self->account, bytes);
}

static bool on_set_aside(sl_feed *base, size_t bytes) {
    feed *self = (feed *)base;
    return sl_budget_set_aside(self->intake->shared->budget, &self->account, bytes);
}

static bool on_admit(sl_feed *base) {
    feed *self = (feed *)base;
    sl_intake *intake = self->intake;
    /* Those that wait go first, or a busy partition could starve them. */
    bool may_jump = TAILQ_EMPTY(&intake->waiting) || self->account.has_overdraft;
    if (may_jump && !is_held_back(intake) &&
        sl_budget_admits(intake->shared->budget, &self->account))
        return true;
    if (TAILQ_EMPTY(&intake->waiting)) {
        intake->poll_interval_ms = FIRST_POLL_MS;
        intake->poll_ms = sl_clock_ms() + FIRST_POLL_MS;
    }
    TAILQ_INSERT_TAIL(&intake->waiting, self, waiting_link);
    self->is_waiting = true;
    return false;
}

static bool on_has_room(sl_feed *base, bool first) {
    const sl_budget *budget = ((feed *)base)->intake->shared->budget;
    return sl_budget_has_room(budget) || (first && atomic_load(&budget->queued) == 0);
}

/* Published at once, since children or the connector's end are waiting for it. */
static void add_last_mark(feed *self, sl_mark mark) {
    add_mark(self, mark);
    publish_soon(self->intake);
}

static void on_ended(sl_feed *base, sl_time time, sl_children *children) {
    feed *self = (feed *)base;
    if (!self->intake->failed) {
        sl_children *owned = sl_alloc(sizeof *owned);
        *owned = *children;
        *children = (sl_children){0};
        add_last_mark(self, (sl_mark){.kind = SL_MARK_ENDED, .time = time, .children = owned});
    }
    free_feed(self);
}

static void on_drained(sl_feed *base, sl_time time) {
    feed *self = (feed *)base;
    if (!self->intake->failed)
        add_last_mark(self, (sl_mark){.kind = SL_MARK_DRAINED, .time = time});
    free_feed(self);
}

static void on_parked(sl_feed *base, sl_time time, const sl_string_list *sources) {
    feed *self = (feed *)base;
    add_mark_for_each(self, SL_MARK_PARKED, time, sources);
    publish_soon(self->intake);
    free_feed(self);
}

static void on_rested(sl_feed *base) {
    feed *self = (feed *)base;
    if (!self->intake->failed)
        add_last_mark(self, (sl_mark){.kind = SL_MARK_RESTED});
    free_feed(self);
}

static void on_failed(sl_feed *base, const sl_error *err) {
    feed *self = (feed *)base;
    sl_signals_fail(self->intake->shared->head->signals, err);
    free_feed(self);
}

static void resume_waiting(sl_intake *intake, int64_t now_ms) {
    intake->poll_interval_ms = SL_MIN(intake->poll_interval_ms * 2, LONGEST_POLL_MS);
    for (feed *self = TAILQ_FIRST(&intake->waiting), *next; self != NULL; self = next) {
        next = TAILQ_NEXT(self, waiting_link);
        if (is_held_back(intake) || !sl_budget_admits(intake->shared->budget, &self->account))
            continue;
        TAILQ_REMOVE(&intake->waiting, self, waiting_link);
        self->is_waiting = false;
        intake->poll_interval_ms = FIRST_POLL_MS;
        self->kind->resume(self->read);
    }
    intake->poll_ms = TAILQ_EMPTY(&intake->waiting) ? SL_NEVER : now_ms + intake->poll_interval_ms;
}

static int64_t tick(sl_tenant *tenant, int64_t now_ms) {
    sl_intake *intake = (sl_intake *)tenant;
    if (now_ms >= intake->publish_ms)
        publish_or_linger(intake, now_ms);
    if (now_ms >= intake->poll_ms)
        resume_waiting(intake, now_ms);
    int64_t source_ms = SL_NEVER;
    for (size_t i = 0; i < SL_COUNT(intake->readers); i++) {
        if (intake->readers[i].reader != NULL) {
            int64_t due_ms = intake->readers[i].kind->tick(intake->readers[i].reader, now_ms);
            source_ms = SL_MIN(source_ms, due_ms);
        }
    }
    return SL_MIN(source_ms, SL_MIN(intake->publish_ms, intake->poll_ms));
}

static void move_in(void *argument) {
    sl_intake *intake = argument;
    intake->loop = sl_pool_move_in(intake->thread, &intake->tenant);
}

sl_intake *sl_intake_open(sl_intake_shared *shared, sl_pool_thread *thread) {
    sl_intake *intake = sl_alloc(sizeof *intake);
    *intake = (sl_intake){.tenant = {.tick = tick},
                          .shared = shared,
                          .thread = thread,
                          .readers = {{.kind = &shared->config->source_type->partitions},
                                      {.kind = &shared->config->source_type->scans}},
                          .packer = sl_packer_make(&shared->packing),
                          .full_bytes = sl_queue_parcel_bytes(shared->head->queue),
                          .publish_ms = SL_NEVER,
                          .poll_ms = SL_NEVER};
    TAILQ_INIT(&intake->waiting);
    sl_pool_post(thread, move_in, intake);
    return intake;
}

static void start_feed(void *argument) {
    feed *self = argument;
    sl_intake *intake = self->intake;
    LIST_INSERT_HEAD(&intake->feeds, self, link);
    bool is_scan = sl_position_is_scan(&self->assignment.position);
    sl_reader **reader = &intake->readers[is_scan].reader;
    self->kind = intake->readers[is_scan].kind;
    if (*reader == NULL)
        *reader = self->kind->open(intake->shared->source, intake->loop);
    self->read = self->kind->read(*reader, &self->assignment, &self->base);
    sl_position_free(&self->assignment.position);
}

void sl_intake_read(sl_intake *intake, const sl_partition *partition) {
    static const sl_feed_ops ops = {.needs = on_needs,
                                    .record = on_record,
                                    .reached = on_reached,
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
                                    .rested = on_rested,
                                    .failed = on_failed};
    feed *self = sl_alloc(sizeof *self);
    *self = (feed){.base = {&ops},
                   .intake = intake,
                   .token = sl_strdup(partition->token),
                   .clear_token = sl_seal_open_token(&intake->shared->seal, partition->token)};
    self->assignment =
        (sl_assignment){self->clear_token, partition->start, sl_position_copy(&partition->position),
                        sl_buffer_bytes(&intake->shared->least_cursor), partition->met};
    sl_pool_post(intake->thread, start_feed, self);
}

static void move_out(void *argument) {
    sl_intake *intake = argument;
    for (size_t i = 0; i < SL_COUNT(intake->readers); i++)
        if (intake->readers[i].reader != NULL)
            intake->readers[i].kind->close(intake->readers[i].reader);
    while (!LIST_EMPTY(&intake->feeds))
        free_feed(LIST_FIRST(&intake->feeds));
    publish(intake);
    sl_parcel_free(intake->parcel); /* It is still held back, and the next run reads it again. */
    sl_pool_move_out(intake->thread, &intake->tenant);
}

void sl_intake_close(sl_intake *intake) {
    sl_pool_call(intake->thread, move_out, intake);
    sl_packer_free(&intake->packer);
    sl_map_free(&intake->table_cache);
    free(intake);
}
