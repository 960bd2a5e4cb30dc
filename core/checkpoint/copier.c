#include "checkpoint/copier.h"

#include "checkpoint/scheduler.h"

/* The first ranges of a table are small, so that a small table is read in parallel too. */
enum { FIRST_RANGE_ROWS = 256, RANGE_QUADRUPLINGS = 4 };
enum { LONGEST_ROUND_HEARTBEATS = 16 };

/* One table, for the sinks whose copies of it are of one kind. */
typedef struct table_work {
    char *table;
    sl_copy_kind kind;
    sl_key_order order;
    uint32_t sinks;

    sl_key_ranges uncut;
    SL_VECTOR(sl_key_range) ready; /* The next to be read comes last. */
    size_t chunks_out;
    uint64_t rows;
    unsigned cuts;
    bool is_being_cut, has_no_table, is_finished;
    sl_time rests_until;
    char *obstacle;
} table_work;

typedef struct lent_chunk {
    sl_chunk *chunk;
    table_work *work;
} lent_chunk;

typedef enum phase { WAITING, READING, OVER } phase;

struct sl_copier {
    sl_copier_limits limits;
    bool is_snapshot;
    SL_VECTOR(table_work) works;
    size_t first_unfinished;
    SL_VECTOR(lent_chunk) lent;

    phase phase;
    sl_time time;     /* The round's T. */
    bool has_begun;   /* A backfill has chosen a time of its own. */
    sl_time deadline; /* When the round ends, or when a backfill stops waiting for it to begin. */
    sl_time longest_wait;
    sl_time last_wait; /* How long the stream took to pass the T of a backfill's latest round. */
};

/* Making one -----------------------------------------------------------------------------------*/

static bool can_be_read(const sl_copier *copier, const sl_copies *copies,
                        const sl_table_copy *copy) {
    if (copy->state != SL_COPY_RUNNING || (copy->kind == SL_COPY_SNAPSHOT) != copier->is_snapshot)
        return false;
    return copier->is_snapshot ||
           (copies->gate != SL_TIME_MAX && sl_sorted_list_has(&copies->held, copy->table));
}

static table_work *work_for(sl_copier *copier, const sl_table_copy *copy) {
    SL_FOR_EACH (work, &copier->works)
        if (work->kind == copy->kind && strcmp(work->table, copy->table) == 0 &&
            sl_key_order_fits(&work->order, copy->order.columns))
            return work;
    table_work *added = SL_PUSH(&copier->works);
    *added = (table_work){sl_strdup(copy->table), copy->kind,
                          .order = sl_key_order_make(copy->order.columns, copy->order.nan_is_last)};
    return added;
}

sl_copier *sl_copier_new(const sl_checkpoint *const *checkpoints, size_t count,
                         sl_copier_limits limits) {
    sl_time snapshot_time = 0, gate = 0;
    for (size_t i = 0; i < count; i++) {
        const sl_copies *copies = &checkpoints[i]->copies;
        snapshot_time = SL_MAX(snapshot_time, copies->snapshot_time);
        if (copies->gate != SL_TIME_MAX)
            gate = SL_MAX(gate, copies->gate);
    }
    if (snapshot_time == 0 && gate == 0)
        return NULL;

    sl_copier *copier = sl_alloc(sizeof *copier);
    *copier = (sl_copier){.limits = limits,
                          .is_snapshot = snapshot_time != 0,
                          .time = snapshot_time != 0 ? snapshot_time : gate};
    for (size_t i = 0; i < count; i++) {
        SL_FOR_EACH (copy, &checkpoints[i]->copies.tables) {
            if (!can_be_read(copier, &checkpoints[i]->copies, copy))
                continue;
            table_work *work = work_for(copier, copy);
            work->sinks |= 1u << i;
            sl_key_ranges_add_all(&work->uncut, &copy->pending);
        }
    }
    return copier;
}

static void free_chunk(sl_chunk *chunk) {
    sl_key_range_free(&chunk->range);
    sl_buffer_free(&chunk->cut);
    free(chunk->obstacle);
    free(chunk);
}

static void drop_ranges(table_work *work) {
    sl_key_ranges_free(&work->uncut);
    SL_FOR_EACH (range, &work->ready)
        sl_key_range_free(range);
    work->ready.count = 0;
}

void sl_copier_free(sl_copier *copier) {
    if (copier == NULL)
        return;
    SL_FOR_EACH (lent, &copier->lent)
        free_chunk(lent->chunk);
    free(copier->lent.items);
    SL_FOR_EACH (work, &copier->works) {
        drop_ranges(work);
        free(work->ready.items);
        sl_key_order_free(&work->order);
        free(work->obstacle);
        free(work->table);
    }
    free(copier->works.items);
    free(copier);
}

void sl_copier_orders_free(sl_copier_orders *orders) {
    sl_progress_events_free(&orders->events);
    free(orders->chunks.items);
    free(orders->finished.items);
}

/* Chunks ---------------------------------------------------------------------------------------*/

/* Keeps the ranges in falling order, so that a table is read from its start. */
static void make_ready(table_work *work, sl_bytes after, sl_bytes through) {
    if (sl_bytes_compare(after, through) >= 0)
        return;
    sl_key_range *at = SL_PUSH(&work->ready);
    for (; at > work->ready.items && sl_bytes_compare(sl_buffer_bytes(&at[-1].after), after) < 0;
         at--)
        *at = at[-1];
    *at = sl_key_range_make(after, through);
}

static void take_cut(table_work *work, const sl_chunk *chunk) {
    sl_bytes after = sl_buffer_bytes(&chunk->range.after),
             through = sl_buffer_bytes(&chunk->range.through),
             cut = chunk->cut.size > 0 ? sl_buffer_bytes(&chunk->cut) : through;
    if (chunk->outcome == SL_CHUNK_UNREADABLE)
        cut = after;
    make_ready(work, after, cut);
    sl_key_ranges_add(&work->uncut, cut, through);
    work->is_being_cut = false;
    work->cuts += chunk->outcome == SL_CHUNK_READ;
}

static void finish_if_done(sl_copier *copier, table_work *work, sl_copier_orders *orders) {
    if (work->has_no_table)
        drop_ranges(work);
    if (work->chunks_out + work->ready.count + work->uncut.count > 0)
        return;
    work->is_finished = true;
    *SL_PUSH(&orders->finished) = (sl_finished_table){work->table, work->has_no_table};
    if (work->has_no_table) {
        uint32_t place = sl_progress_events_add_partition(&orders->events, work->table);
        *SL_PUSH(&orders->events.all) =
            (sl_progress_event){.kind = SL_EVENT_COPIED,
                                .partition = place,
                                .copied = {.sinks = work->sinks, .has_no_table = true}};
    }
    while (copier->first_unfinished < copier->works.count &&
           copier->works.items[copier->first_unfinished].is_finished)
        copier->first_unfinished++;
}

static void take_back(sl_copier *copier, lent_chunk lent, sl_time now, sl_copier_orders *orders) {
    sl_chunk *chunk = lent.chunk;
    table_work *work = lent.work;
    work->chunks_out--;
    work->rows += chunk->rows;
    work->has_no_table |= chunk->outcome == SL_CHUNK_NO_TABLE;
    if (chunk->rows_to_cut > 0)
        take_cut(work, chunk);
    else
        make_ready(work, sl_buffer_bytes(&chunk->range.after),
                   sl_buffer_bytes(&chunk->range.through));
    /* That the keys can be read does not show that the rows can. */
    if (chunk->rows_to_cut == 0 || chunk->obstacle != NULL) {
        free(work->obstacle);
        work->obstacle = chunk->obstacle;
        chunk->obstacle = NULL;
    }
    if (chunk->outcome == SL_CHUNK_UNREADABLE) {
        work->rests_until = now + copier->limits.heartbeat;
        if (copier->is_snapshot)
            copier->deadline = now;
    }
    free_chunk(chunk);
    finish_if_done(copier, work, orders);
}

static void take_back_returned(sl_copier *copier, sl_time now, sl_copier_orders *orders) {
    size_t kept = 0;
    SL_FOR_EACH (lent, &copier->lent) {
        if (lent->chunk->is_returned)
            take_back(copier, *lent, now, orders);
        else
            copier->lent.items[kept++] = *lent;
    }
    copier->lent.count = kept;
}

static sl_chunk *lend(sl_copier *copier, table_work *work, sl_key_range range,
                      sl_copier_orders *orders) {
    sl_chunk *chunk = *SL_PUSH(&orders->chunks) = sl_alloc(sizeof *chunk);
    *chunk = (sl_chunk){work->table,  &work->order,     work->kind,    work->sinks,
                        copier->time, copier->deadline, .range = range};
    *SL_PUSH(&copier->lent) = (lent_chunk){chunk, work};
    work->chunks_out++;
    return chunk;
}

/* A snapshot's cuts are forgotten when its round ends, so they must leave time to read the rows. */
static void lend_cut(sl_copier *copier, table_work *work, sl_time now, sl_copier_orders *orders) {
    sl_chunk *chunk = lend(copier, work, sl_key_ranges_take_first(&work->uncut), orders);
    chunk->rows_to_cut = FIRST_RANGE_ROWS << 2 * SL_MIN(work->cuts, RANGE_QUADRUPLINGS);
    chunk->deadline = copier->is_snapshot ? now + (copier->deadline - now) / 2 : SL_TIME_MAX;
    work->is_being_cut = true;
}

/* False if the table has nothing to read for now. Cutting comes first, since the rest waits for it.
 */
static bool lend_next(sl_copier *copier, table_work *work, sl_time now, sl_copier_orders *orders) {
    if (work->uncut.count > 0 && work->kind == SL_COPY_REPAIR) {
        lend(copier, work, sl_key_ranges_take_first(&work->uncut), orders);
    } else if (work->uncut.count > 0 && !work->is_being_cut &&
               work->ready.count < copier->limits.parallelism) {
        lend_cut(copier, work, now, orders);
    } else if (work->ready.count > 0) {
        lend(copier, work, work->ready.items[--work->ready.count], orders);
    } else {
        return false;
    }
    return true;
}

static void lend_chunks(sl_copier *copier, sl_time now, sl_copier_orders *orders) {
    size_t place = copier->first_unfinished;
    while (place < copier->works.count && copier->lent.count < copier->limits.parallelism) {
        table_work *work = &copier->works.items[place];
        if (now < work->rests_until || !lend_next(copier, work, now, orders))
            place++;
    }
}

/* Rounds ---------------------------------------------------------------------------------------*/

/* A chunk that only cuts gives no rows, so the gate need not wait for it. */
static bool has_rows_out(const sl_copier *copier) {
    SL_FOR_EACH (lent, &copier->lent)
        if (lent->chunk->rows_to_cut == 0)
            return true;
    return false;
}

static sl_time whole_micros(sl_time time) {
    return time - time % SL_MICROSECOND;
}

/* The best T is the low watermark, since it needs no wait. If the stream is further behind than a
 * heartbeat, T goes ahead of it, so that its backlog is not held in memory. A run's first T is the
 * present, since an at-least-once sink may have had changes that its stored gate does not show. */
static void raise_gate(sl_copier *copier, const sl_checkpoint *read_state, sl_time now,
                       sl_copier_orders *orders) {
    sl_time time = copier->has_begun
                       ? SL_MAX(read_state->low_watermark - 1, now - copier->limits.heartbeat)
                       : SL_MAX(now, copier->time + SL_MICROSECOND);
    copier->has_begun = true;
    copier->time = orders->gate = SL_MAX(whole_micros(time), copier->time);
    /* The wait doubles each time that it runs out, so a stream that lags steadily gets its turn. */
    copier->longest_wait = copier->phase == WAITING && copier->longest_wait > 0
                               ? 2 * copier->longest_wait
                               : SL_MAX(4 * copier->limits.heartbeat, 2 * copier->last_wait);
    copier->deadline = now + copier->longest_wait;
    copier->phase = WAITING;
}

/* A held change waits for the low watermark and then for the round to end. Where the stream lags by
 * more than a heartbeat, the round grows with that, or nearly all the time would go on waiting. */
static sl_time round_length(const sl_copier *copier) {
    sl_time heartbeat = copier->limits.heartbeat;
    if (copier->is_snapshot)
        return copier->limits.snapshot_round;
    return SL_MIN(heartbeat * 3 / 4 + SL_MAX(copier->last_wait - heartbeat, 0),
                  LONGEST_ROUND_HEARTBEATS * heartbeat);
}

static bool has_passed(const sl_copier *copier, const sl_checkpoint *read_state) {
    return (copier->is_snapshot || copier->has_begun) &&
           sl_scheduler_slowest(read_state, copier->time) == NULL;
}

static bool must_raise_gate(const sl_copier *copier, const sl_checkpoint *read_state, sl_time now) {
    if (copier->is_snapshot || now < copier->deadline)
        return false;
    return copier->phase == READING ? !has_rows_out(copier) : !has_passed(copier, read_state);
}

static bool has_ended(const sl_copier *copier, sl_time now) {
    if (copier->lent.count > 0)
        return false;
    return copier->first_unfinished == copier->works.count ||
           (copier->is_snapshot && copier->phase == READING && now >= copier->deadline);
}

void sl_copier_step(sl_copier *copier, const sl_checkpoint *read_state, sl_time now,
                    sl_copier_orders *orders) {
    if (copier->phase == OVER)
        return;
    take_back_returned(copier, now, orders);
    if (has_ended(copier, now)) {
        copier->phase = OVER;
        orders->gate = SL_TIME_MAX;
        return;
    }
    if (must_raise_gate(copier, read_state, now)) {
        raise_gate(copier, read_state, now, orders);
        return; /* The round's time begins at the next step, when the source has prepared for it. */
    }
    if (copier->phase == WAITING && has_passed(copier, read_state)) {
        copier->phase = READING;
        copier->last_wait = now - (copier->deadline - copier->longest_wait);
        copier->deadline = now + round_length(copier);
    }
    if (copier->phase == READING && now < copier->deadline)
        lend_chunks(copier, now, orders);
}

bool sl_copier_is_over(const sl_copier *copier) {
    return copier->phase == OVER;
}

sl_copier_view sl_copier_look(const sl_copier *copier) {
    if (copier->phase == OVER || copier->first_unfinished == copier->works.count)
        return (sl_copier_view){0};
    const table_work *work = &copier->works.items[copier->first_unfinished];
    return (sl_copier_view){work->table, work->obstacle,
                            copier->phase == WAITING ? copier->time : 0, work->rows};
}
