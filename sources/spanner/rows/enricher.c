#include "spanner/rows/enricher.h"

#include <sys/queue.h>

#include "base/os/clock.h"
#include "spanner/rows/column_finder.h"
#include "spanner/rows/lacking_columns.h"

enum { POLL_MS = 5, ENOUGH_WAITING_LOOKUPS = 256 };
/* A read that was held back goes on once its queue would take this many. */
enum { RESUME_EVENTS = SL_ENRICHER_PARTITION_QUEUED / 2 };

typedef struct stage stage;

typedef enum event_state { AWAITS_CATALOG, AWAITS_ROWS, HAS_NO_COLUMNS, READY } event_state;

/* Something that a read told its partition output. */
typedef struct event {
    STAILQ_ENTRY(event) link;
    stage *stage;
    sl_progress_event_kind kind;
    sl_time time;
    sl_children children;
    sl_string_list others;

    sl_change_record *record;
    sl_needs needs;
    event_state state;
    bool has_mismatch;     /* A look-up found other columns than the catalogue had implied. */
    sl_lookup *lookups[2]; /* The second is NULL unless the record needs two. */
    unsigned unfinished;   /* How many of those. */
    size_t bytes, lookup_bytes;
} event;

/* The partition output that stands in front of one partition's real one, with its queue. */
struct stage {
    sl_partition_output base;
    LIST_ENTRY(stage) link;
    sl_enricher *enricher;
    sl_partition_output *output;
    sl_read *read; /* NULL once it has made its last call. */
    const sl_read_controls *controls;
    bool holds_read_back;
    sl_catalog_view view;

    STAILQ_HEAD(, event) queue;
    event *awaiting_catalog; /* The first event that awaits the catalogue. */
    size_t queued, queued_bytes, read_bytes;
};

struct sl_enricher {
    sl_column_finder finder;
    sl_lookups *lookups;
    LIST_HEAD(, stage) stages;
    size_t queued;   /* In all of them. */
    int64_t poll_ms; /* When to look again for what stages await: the catalogue, or room. */
};

/* Columns --------------------------------------------------------------------------------------*/

/* Sets table_columns if they are needed, and says what is left to do. */
static event_state find_columns(stage *self, sl_change_record *record, sl_needs needs,
                                bool has_mismatch) {
    if (!(needs & SL_NEED_COLUMNS) || record->has_unreadable_key)
        return READY;
    bool lists_all = sl_change_lists_all_columns(record);
    bool may_look_up = needs & SL_NEED_ROWS && !sl_change_has_whole_rows(record);
    sl_rigour rigour = has_mismatch                ? SL_FIND_EXACTLY
                       : lists_all && !may_look_up ? SL_FIND_KEY
                                                   : SL_FIND_AS_OF;
    if (!sl_column_finder_find(&self->enricher->finder, &self->view, record, rigour))
        return AWAITS_CATALOG;
    if (!lists_all && record->table_columns.count == 0)
        return HAS_NO_COLUMNS;
    return needs & SL_NEED_ROWS && sl_lookup_is_needed(record) ? AWAITS_ROWS : READY;
}

/* The queue ------------------------------------------------------------------------------------*/

static void poll_soon(sl_enricher *enricher) {
    if (enricher->poll_ms == SL_NEVER)
        enricher->poll_ms = sl_clock_ms() + POLL_MS;
}

static void report_memory(stage *self) {
    self->output->ops->hold(self->output, self->read_bytes + self->queued_bytes);
}

/* The budget only says whether it has room, so the bytes are held while it is asked. */
static bool can_spare(stage *self, size_t bytes) {
    sl_partition_output *output = self->output;
    output->ops->hold(output, self->read_bytes + self->queued_bytes + bytes);
    bool has_room = output->ops->has_room(output, false);
    report_memory(self);
    return has_room;
}

static bool is_short_of_lookups(const sl_enricher *enricher, size_t count) {
    return sl_lookups_waiting(enricher->lookups) + count <= ENOUGH_WAITING_LOOKUPS;
}

/* Whether the queue should take that many more events. */
static bool wants_more(stage *self, size_t count) {
    if (self->queued + count <= SL_ENRICHER_PARTITION_QUEUED)
        return true;
    const sl_enricher *enricher = self->enricher;
    return self->awaiting_catalog == NULL && is_short_of_lookups(enricher, count) &&
           enricher->queued + count <= SL_ENRICHER_THREAD_QUEUED &&
           can_spare(self, self->queued_bytes / 2);
}

static event *take_first(stage *self) {
    event *first = STAILQ_FIRST(&self->queue);
    STAILQ_REMOVE_HEAD(&self->queue, link);
    if (self->awaiting_catalog == first)
        self->awaiting_catalog = STAILQ_FIRST(&self->queue);
    self->queued--;
    self->enricher->queued--;
    self->queued_bytes -= first->bytes + first->lookup_bytes;
    return first;
}

static void free_lookups(event *waiting) {
    for (size_t i = 0; i < SL_COUNT(waiting->lookups); i++) {
        sl_lookup_free(waiting->lookups[i]);
        waiting->lookups[i] = NULL;
    }
}

static void free_event(event **pointer) {
    free_lookups(*pointer);
    sl_change_record_free((*pointer)->record);
    sl_children_free(&(*pointer)->children);
    sl_string_list_free(&(*pointer)->others);
    free(*pointer);
}

static void free_stage(stage *self) {
    while (!STAILQ_EMPTY(&self->queue))
        free_event(&(event *){take_first(self)});
    LIST_REMOVE(self, link);
    free(self);
}

/* False if that was the last call, and the stage is gone. */
static bool pass_first(stage *self) {
    SL_AUTO(free_event) event *first = take_first(self);
    sl_partition_output *output = self->output;
    switch (first->kind) {
    case SL_EVENT_RECORD:
        output->ops->record(output, first->record);
        return true;
    case SL_EVENT_REACHED:
        output->ops->reached(output, first->time);
        return true;
    case SL_EVENT_ANNOUNCED:
        output->ops->announced(output, first->time, &first->others);
        return true;
    case SL_EVENT_MOVED_OUT:
        output->ops->moved_out(output, first->time, &first->others);
        return true;
    case SL_EVENT_PARKED:
        output->ops->parked(output, first->time, &first->others);
        break;
    case SL_EVENT_ROW:
    case SL_EVENT_RESTED:
    case SL_EVENT_COPIED:
        abort(); /* A scan has no stage. */
    case SL_EVENT_DRAINED:
        output->ops->drained(output, first->time);
        break;
    case SL_EVENT_ENDED:
        output->ops->ended(output, first->time, &first->children);
        break;
    }
    free_stage(self);
    return false;
}

static void fail(stage *self, const sl_error *err) {
    if (self->read != NULL)
        self->controls->cancel(self->read);
    self->output->ops->failed(self->output, err);
    free_stage(self);
}

static void fail_no_columns(stage *self, const sl_change_record *record) {
    sl_error err;
    sl_fail(&err, SL_FATAL,
            "the update to table %.*s committed at %s has only some columns, and "
            "INFORMATION_SCHEMA does not "
            "show which others there are; grant SELECT on the table to the account or role. "
            "Nothing was "
            "skipped, and if the table is gone, exclude_tables gets past it",
            SL_SPAN(record->table), sl_time_format(record->commit_time).text);
    fail(self, &err);
}

/* May free the stage. */
static void pass_ready(stage *self) {
    while (!STAILQ_EMPTY(&self->queue) && STAILQ_FIRST(&self->queue)->state == READY) {
        /* A record that was small when it was admitted may be large once it is encoded. */
        if (!self->output->ops->has_room(self->output, true)) {
            poll_soon(self->enricher);
            break;
        }
        if (!pass_first(self))
            return;
    }
    if (!STAILQ_EMPTY(&self->queue) && STAILQ_FIRST(&self->queue)->state == HAS_NO_COLUMNS) {
        fail_no_columns(self, STAILQ_FIRST(&self->queue)->record);
        return;
    }
    report_memory(self);
    if (!self->holds_read_back || !wants_more(self, RESUME_EVENTS))
        return;
    /* If the partition output refuses, it is the one to resume the read. */
    self->holds_read_back = false;
    if (self->output->ops->admit(self->output))
        self->controls->resume(self->read);
}

/* Look-ups -------------------------------------------------------------------------------------*/

static bool on_may_grow(void *context, bool is_oldest) {
    sl_partition_output *output = ((event *)context)->stage->output;
    return output->ops->has_room(output, is_oldest);
}

static bool on_can_spare(void *context, size_t bytes) {
    return can_spare(((event *)context)->stage, bytes);
}

static void on_resized(void *context) {
    event *waiting = context;
    size_t bytes = sl_lookup_bytes(waiting->lookups[0]) + sl_lookup_bytes(waiting->lookups[1]);
    waiting->stage->queued_bytes += bytes - waiting->lookup_bytes;
    waiting->lookup_bytes = bytes;
    report_memory(waiting->stage);
}

static void on_looked_up(void *context) {
    event *done = context;
    if (--done->unfinished > 0)
        return;
    done->state = READY;
    pass_ready(done->stage);
}

static void on_mismatch(void *context) {
    event *waiting = context;
    stage *self = waiting->stage;
    free_lookups(waiting);
    on_resized(waiting);
    sl_mod *mods = (sl_mod *)waiting->record->mods;
    for (size_t i = 0; i < waiting->record->mod_count; i++)
        mods[i].looked_up = mods[i].looked_up_after = (sl_bytes){0};
    waiting->state = AWAITS_CATALOG;
    waiting->has_mismatch = true;
    self->awaiting_catalog = STAILQ_FIRST(&self->queue);
    self->enricher->poll_ms = 0;
}

static void on_lookup_failed(void *context, const sl_error *err) {
    fail(((event *)context)->stage, err);
}

static void start_lookups(event *waiting) {
    static const sl_lookup_handler handler = {on_may_grow,  on_can_spare, on_resized,
                                              on_looked_up, on_mismatch,  on_lookup_failed};
    waiting->unfinished = sl_lookup_needs_two(waiting->record) ? 2 : 1;
    for (unsigned i = 0; i < waiting->unfinished; i++)
        waiting->lookups[i] = sl_lookup_start(waiting->stage->enricher->lookups, waiting->record,
                                              i == 1, !waiting->has_mismatch, &handler, waiting);
}

/* Moves on the events that await the catalogue, as far as it is known. */
static void prepare(stage *self) {
    sl_enricher *enricher = self->enricher;
    for (event *next; (next = self->awaiting_catalog) != NULL;
         self->awaiting_catalog = STAILQ_NEXT(next, link)) {
        if (next->state != AWAITS_CATALOG)
            continue;
        next->state = find_columns(self, next->record, next->needs, next->has_mismatch);
        if (next->state == AWAITS_ROWS)
            start_lookups(next);
        if (next->state != AWAITS_CATALOG)
            continue;
        poll_soon(enricher);
        return;
    }
}

static void enqueue(stage *self, event content) {
    event *added = sl_alloc(sizeof *added);
    *added = content;
    added->stage = self;
    added->bytes += sizeof *added;
    STAILQ_INSERT_TAIL(&self->queue, added, link);
    self->queued++;
    self->enricher->queued++;
    self->queued_bytes += added->bytes;
    report_memory(self);
    if (self->awaiting_catalog != NULL)
        return;
    self->awaiting_catalog = added;
    prepare(self);
    /* Nothing else would pass it on, or report it. */
    if (added->state >= HAS_NO_COLUMNS && added == STAILQ_FIRST(&self->queue))
        self->enricher->poll_ms = 0;
}

/* From the read --------------------------------------------------------------------------------*/

static sl_needs on_needs(sl_partition_output *base, const sl_change_record *record) {
    sl_partition_output *output = ((stage *)base)->output;
    return output->ops->needs(output, record);
}

static bool on_takes_table(sl_partition_output *base, sl_bytes table) {
    sl_partition_output *output = ((stage *)base)->output;
    return output->ops->takes_table(output, table);
}

static void on_record(sl_partition_output *base, const sl_change_record *record) {
    stage *self = (stage *)base;
    sl_needs needs = on_needs(base, record);
    sl_change_record known = *record;
    if (self->queued == 0 && find_columns(self, &known, needs, false) == READY) {
        self->output->ops->record(self->output, &known);
        return;
    }
    event waiting = {.kind = SL_EVENT_RECORD, .needs = needs};
    waiting.record = sl_change_record_copy(record, &waiting.bytes);
    enqueue(self, waiting);
}

static void on_reached(sl_partition_output *base, sl_time time) {
    stage *self = (stage *)base;
    if (self->queued == 0)
        self->output->ops->reached(self->output, time);
    else
        enqueue(self, (event){.kind = SL_EVENT_REACHED, .time = time});
}

/* While records wait here, so must the children. The partition's end names them again. */
static void on_named(sl_partition_output *base, sl_time time, const sl_children *children) {
    stage *self = (stage *)base;
    if (self->queued == 0)
        self->output->ops->named(self->output, time, children);
}

static event event_naming(sl_progress_event_kind kind, sl_time time, const sl_string_list *others) {
    event named = {.kind = kind, .time = time, .others = sl_string_list_copy(others)};
    for (size_t i = 0; i < others->count; i++)
        named.bytes += sizeof(char *) + strlen(others->items[i]);
    return named;
}

static void on_announced(sl_partition_output *base, sl_time start, const sl_string_list *tokens) {
    stage *self = (stage *)base;
    if (self->queued == 0)
        self->output->ops->announced(self->output, start, tokens);
    else
        enqueue(self, event_naming(SL_EVENT_ANNOUNCED, start, tokens));
}

static void on_moved_out(sl_partition_output *base, sl_time time,
                         const sl_string_list *destinations) {
    stage *self = (stage *)base;
    if (self->queued == 0)
        self->output->ops->moved_out(self->output, time, destinations);
    else
        enqueue(self, event_naming(SL_EVENT_MOVED_OUT, time, destinations));
}

/* The answer is about other partitions, so it does not depend on what this one has queued. */
static bool on_may_move_in(sl_partition_output *base, sl_time time, const sl_string_list *sources) {
    sl_partition_output *output = ((stage *)base)->output;
    return output->ops->may_move_in(output, time, sources);
}

static void on_hold(sl_partition_output *base, size_t bytes) {
    stage *self = (stage *)base;
    self->read_bytes = bytes;
    report_memory(self);
}

static bool on_set_aside(sl_partition_output *base, size_t bytes, bool is_needed) {
    sl_partition_output *output = ((stage *)base)->output;
    return output->ops->set_aside(output, bytes, is_needed);
}

static bool on_admit(sl_partition_output *base) {
    stage *self = (stage *)base;
    self->holds_read_back = !wants_more(self, 1);
    return !self->holds_read_back && self->output->ops->admit(self->output);
}

static void enqueue_last(stage *self, event last) {
    self->read = NULL;
    self->read_bytes = 0;
    enqueue(self, last);
    pass_ready(self);
}

static void on_ended(sl_partition_output *base, sl_time time, sl_children *children) {
    event last = {.kind = SL_EVENT_ENDED, .time = time, .children = *children};
    *children = (sl_children){0};
    enqueue_last((stage *)base, last);
}

static void on_drained(sl_partition_output *base, sl_time time) {
    enqueue_last((stage *)base, (event){.kind = SL_EVENT_DRAINED, .time = time});
}

static void on_parked(sl_partition_output *base, sl_time time, const sl_string_list *sources) {
    enqueue_last((stage *)base, event_naming(SL_EVENT_PARKED, time, sources));
}

static void on_failed(sl_partition_output *base, const sl_error *err) {
    stage *self = (stage *)base;
    self->output->ops->failed(self->output, err);
    free_stage(self);
}

/* From the reader ------------------------------------------------------------------------------*/

sl_partition_output *sl_enricher_wrap(sl_enricher *enricher, sl_partition_output *output,
                                      sl_read *read, const sl_read_controls *controls) {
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
                                                .ended = on_ended,
                                                .drained = on_drained,
                                                .parked = on_parked,
                                                .failed = on_failed};
    stage *self = sl_alloc(sizeof *self);
    *self = (stage){
        .base = {&ops}, .enricher = enricher, .output = output, .read = read, .controls = controls};
    STAILQ_INIT(&self->queue);
    LIST_INSERT_HEAD(&enricher->stages, self, link);
    return &self->base;
}

int64_t sl_enricher_tick(sl_enricher *enricher, int64_t now_ms) {
    if (now_ms >= enricher->poll_ms) {
        enricher->poll_ms = SL_NEVER;
        for (stage *self = LIST_FIRST(&enricher->stages), *next; self != NULL; self = next) {
            next = LIST_NEXT(self, link);
            if (self->queued > 0) {
                prepare(self);
                pass_ready(self);
            }
        }
    }
    bool was_short = is_short_of_lookups(enricher, RESUME_EVENTS);
    int64_t lookups_ms = sl_lookups_tick(enricher->lookups, now_ms);
    /* Reads that were held back need not wait for a reply to go on. */
    if (!was_short && is_short_of_lookups(enricher, RESUME_EVENTS))
        poll_soon(enricher);
    return SL_MIN(lookups_ms, enricher->poll_ms);
}

sl_enricher *sl_enricher_new(const sl_call_group *partition_calls, sl_catalog_cache *catalog) {
    sl_enricher *enricher = sl_alloc(sizeof *enricher);
    *enricher = (sl_enricher){.finder = {catalog, .log = partition_calls->log},
                              .lookups = sl_lookups_new(partition_calls),
                              .poll_ms = SL_NEVER};
    return enricher;
}

void sl_enricher_free(sl_enricher *enricher) {
    if (enricher == NULL)
        return;
    while (!LIST_EMPTY(&enricher->stages))
        free_stage(LIST_FIRST(&enricher->stages));
    sl_lookups_free(enricher->lookups);
    sl_column_finder_free(&enricher->finder);
    free(enricher);
}
