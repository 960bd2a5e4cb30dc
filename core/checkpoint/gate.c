#include "checkpoint/gate.h"

enum { USUAL_TOKEN_BYTES = 256 };

/* A partition that has given an event after the gate. */
typedef struct waiter {
    char *token;
    sl_position position; /* Where the checkpoint would have it, but for the gate. */
    sl_time last_record;  /* The time of its latest record after the gate; 0 once that is passed. */
    bool is_drained;
    uint32_t place; /* Among the tokens of a release. */
} waiter;

/* An event that the checkpoint has yet to take. Those that only move a position are not kept. */
typedef struct waiting_event {
    waiter *waiter;
    sl_progress_event event; /* Owns its children. */
    char *other;             /* The token that it names, or NULL. */
} waiting_event;

/* What has been looked up for one of a batch's tokens. */
typedef struct token_state {
    waiter *waiter;
    sl_partition *partition, *ahead;
    bool knows_ahead;
} token_state;

struct sl_gate {
    sl_checkpoint *checkpoint;
    sl_time ordered_through; /* SL_TIME_MAX in row order. */
    SL_VECTOR(waiter *) waiters;
    sl_map waiters_by_token;
    SL_VECTOR(waiting_event) waiting;

    /* Reused from call to call. */
    sl_progress_events admitted; /* Has only events of its own. */
    SL_VECTOR(token_state) tokens;
    SL_VECTOR(bool) is_new;
};

bool sl_gate_should_close(const sl_checkpoint *checkpoint) {
    return !sl_gate_is_needed(checkpoint) && checkpoint->copies.snapshot_time == 0 &&
           sl_copies_have_running(&checkpoint->copies, false);
}

void sl_gate_close(sl_checkpoint *checkpoint) {
    sl_copies *copies = &checkpoint->copies;
    SL_ASSERT(sl_gate_should_close(checkpoint));
    /* The watermark stays below the gate, and must not fall. */
    copies->gate =
        SL_MAX(sl_checkpoint_furthest(checkpoint), sl_checkpoint_covered_through(checkpoint) + 1);
    sl_string_list_free(&copies->held);
    SL_FOR_EACH (copy, &copies->tables)
        if (copy->state == SL_COPY_RUNNING)
            sl_string_list_add(&copies->held, sl_text(copy->table));
    copies->names_unsaved = true;
}

sl_gate *sl_gate_new(sl_checkpoint *checkpoint, bool has_commit_order) {
    sl_gate *gate = sl_alloc(sizeof *gate);
    gate->checkpoint = checkpoint;
    gate->ordered_through =
        has_commit_order ? sl_checkpoint_covered_through(checkpoint) : SL_TIME_MAX;
    return gate;
}

static sl_time time_of(const sl_gate *gate) {
    return SL_MIN(gate->ordered_through, gate->checkpoint->copies.gate);
}

static void free_waiter(waiter *self) {
    sl_position_free(&self->position);
    free(self->token);
    free(self);
}

void sl_gate_free(sl_gate *gate) {
    if (gate == NULL)
        return;
    SL_FOR_EACH (each, &gate->waiting) {
        sl_progress_event_free(&each->event);
        free(each->other);
    }
    free(gate->waiting.items);
    SL_FOR_EACH (each, &gate->waiters)
        free_waiter(*each);
    free(gate->waiters.items);
    sl_map_free(&gate->waiters_by_token);
    free(gate->admitted.all.items);
    free(gate->tokens.items);
    free(gate->is_new.items);
    free(gate);
}

size_t sl_gate_bytes(const sl_gate *gate) {
    return gate->waiting.count * (sizeof *gate->waiting.items + USUAL_TOKEN_BYTES);
}

/* Events as they come --------------------------------------------------------------------------*/

static waiter *waiter_of(sl_gate *gate, token_state *state, const char *token) {
    if (state->waiter != NULL)
        return state->waiter;
    state->partition = sl_checkpoint_find(gate->checkpoint, token);
    state->waiter = sl_map_get(&gate->waiters_by_token, sl_text(token));
    if (state->waiter == NULL) {
        state->waiter = *SL_PUSH(&gate->waiters) = sl_alloc(sizeof *state->waiter);
        state->waiter->token = sl_strdup(token);
        sl_map_add(&gate->waiters_by_token, sl_text(state->waiter->token), state->waiter);
    }
    return state->waiter;
}

static sl_partition *ahead_of(sl_gate *gate, token_state *state, const char *token) {
    if (!state->knows_ahead && gate->checkpoint->ahead_count > 0)
        state->ahead = sl_checkpoint_find_ahead(gate->checkpoint, token);
    state->knows_ahead = true;
    return state->ahead;
}

/* False if the record had been delivered already. */
static bool pass_ahead(sl_gate *gate, token_state *state, const char *token,
                       const sl_progress_event *record) {
    if (ahead_of(gate, state, token) == NULL)
        state->ahead = sl_checkpoint_add_ahead(gate->checkpoint, token, record->time);
    bool is_new = sl_position_pass(&state->ahead->position, record->time, record->identity);
    state->ahead->unsaved |= is_new;
    return is_new;
}

static void keep(sl_gate *gate, waiter *of, const sl_progress_events *events,
                 const sl_progress_event *event) {
    waiting_event *kept = SL_PUSH(&gate->waiting);
    *kept = (waiting_event){of, .event = sl_progress_event_copy(event)};
    if (sl_progress_event_names_other(event))
        kept->other = sl_strdup(sl_progress_events_token(events, event->other));
}

static bool was_delivered_ahead(sl_gate *gate, const sl_progress_events *events,
                                const sl_progress_event *event) {
    if (event->kind != SL_EVENT_RECORD)
        return false;
    const sl_partition *ahead = ahead_of(gate, &gate->tokens.items[event->partition],
                                         sl_progress_events_token(events, event->partition));
    return ahead != NULL && sl_position_covers(&ahead->position, event->time, event->identity);
}

/* A sink that has had row order may have records after its gate. `partition` may be NULL. */
static bool is_covered(const sl_gate *gate, const sl_partition *partition,
                       const sl_progress_event *record) {
    if (partition == NULL)
        return record->time < gate->checkpoint->low_watermark;
    return sl_partition_is_finished(partition) ||
           sl_position_covers(&partition->position, record->time, record->identity);
}

/* For a record after the gate that the sink takes. */
static sl_fate decide(sl_gate *gate, const sl_progress_events *events,
                      const sl_progress_event *record, sl_fate fate) {
    token_state *state = &gate->tokens.items[record->partition];
    if (gate->ordered_through != SL_TIME_MAX) {
        bool has_it = is_covered(gate, state->partition, record) ||
                      (fate == SL_FATE_DELIVER && was_delivered_ahead(gate, events, record));
        return has_it ? SL_FATE_SKIP : SL_FATE_HOLD;
    }
    const char *token = sl_progress_events_token(events, record->partition);
    return fate == SL_FATE_HOLD || pass_ahead(gate, state, token, record) ? fate : SL_FATE_SKIP;
}

/* For an event after the gate. Gives what the checkpoint takes in its place. */
static sl_progress_event hold_back(sl_gate *gate, const sl_progress_events *events,
                                   const sl_progress_event *event, sl_fate *fate) {
    waiter *of = waiter_of(gate, &gate->tokens.items[event->partition],
                           sl_progress_events_token(events, event->partition));
    sl_position_reach(&of->position, event->time);
    of->is_drained = event->kind == SL_EVENT_DRAINED;
    if (event->kind == SL_EVENT_RECORD) {
        bool is_new = sl_position_pass(&of->position, event->time, event->identity);
        of->last_record = of->position.time;
        *fate = is_new && *fate != SL_FATE_SKIP ? decide(gate, events, event, *fate) : SL_FATE_SKIP;
    } else if (event->kind == SL_EVENT_ENDED || sl_progress_event_names_other(event)) {
        keep(gate, of, events, event);
    }
    return (sl_progress_event){.kind = SL_EVENT_REACHED,
                               .partition = event->partition,
                               .time = SL_MIN(of->position.time, time_of(gate) + 1)};
}

/* An announcement moves no position, and its announcer may end before its time. */
static bool is_after_gate(const sl_gate *gate, const sl_progress_event *event) {
    return sl_progress_event_is_of_stream(event) && event->kind != SL_EVENT_ANNOUNCED &&
           event->time > time_of(gate);
}

sl_status sl_gate_apply(sl_gate *gate, const sl_progress_events *events, sl_fate *fates,
                        sl_error *err) {
    gate->tokens.count = gate->admitted.all.count = gate->is_new.count = 0;
    while (gate->tokens.count < events->token_offsets.count)
        *SL_PUSH(&gate->tokens) = (token_state){0};
    for (size_t i = 0; i < events->all.count; i++) {
        sl_progress_event event = events->all.items[i];
        if (is_after_gate(gate, &event))
            event = hold_back(gate, events, &event, &fates[i]);
        else if (fates[i] == SL_FATE_DELIVER && was_delivered_ahead(gate, events, &event))
            fates[i] = SL_FATE_SKIP;
        *SL_PUSH(&gate->admitted.all) = event;
        *SL_PUSH(&gate->is_new) = false;
    }

    sl_progress_events admitted = *events;
    admitted.all = gate->admitted.all;
    SL_TRY(sl_checkpoint_apply(gate->checkpoint, &admitted, gate->is_new.items, err));
    for (size_t i = 0; i < events->all.count; i++)
        if (fates[i] != SL_FATE_SKIP && !is_after_gate(gate, &events->all.items[i]))
            fates[i] = gate->is_new.items[i] ? SL_FATE_DELIVER : SL_FATE_SKIP;
    return SL_OK;
}

/* Releasing ------------------------------------------------------------------------------------*/

/* Within a partition times never fall, and a child begins when its parents end. So the events up to
 * a time depend on none of the others. */
static void take_waiting(sl_gate *gate, sl_time time, sl_progress_events *released) {
    size_t kept = 0;
    SL_FOR_EACH (each, &gate->waiting) {
        if (each->event.time > time) {
            gate->waiting.items[kept++] = *each;
            continue;
        }
        each->event.partition = each->waiter->place;
        if (each->other != NULL)
            each->event.other = sl_progress_events_add_partition(released, each->other);
        free(each->other);
        *SL_PUSH(&released->all) = each->event;
    }
    gate->waiting.count = kept;
}

/* Adds the events that take the checkpoint to the waiter's position. */
static void catch_up(const waiter *self, sl_progress_events *released) {
    sl_progress_event event = {SL_EVENT_RECORD, self->place, .time = self->position.time};
    for (size_t i = 0; i < self->position.count; i++) {
        event.identity = self->position.passed[i];
        *SL_PUSH(&released->all) = event;
    }
    event.kind = self->is_drained ? SL_EVENT_DRAINED : SL_EVENT_REACHED;
    *SL_PUSH(&released->all) = event;
}

/* The checkpoint passes held records without their events, and must not take that for idling. */
static void note_passed_records(sl_gate *gate, waiter *self, sl_time time) {
    if (self->last_record == 0)
        return;
    sl_partition *partition = sl_checkpoint_find(gate->checkpoint, self->token);
    if (partition != NULL)
        partition->unsaved = true;
    if (self->last_record <= time)
        self->last_record = 0;
}

static void move_waiters(sl_gate *gate, sl_time time, sl_progress_events *released) {
    size_t kept = 0;
    SL_FOR_EACH (each, &gate->waiters) {
        waiter *self = *each;
        note_passed_records(gate, self, time);
        if (self->position.time > time) {
            *SL_PUSH(&released->all) =
                (sl_progress_event){SL_EVENT_REACHED, self->place, .time = time + 1};
            gate->waiters.items[kept++] = self;
            continue;
        }
        catch_up(self, released);
        sl_map_remove(&gate->waiters_by_token, sl_text(self->token));
        free_waiter(self);
    }
    gate->waiters.count = kept;
}

sl_status sl_gate_release(sl_gate *gate, sl_error *err) {
    SL_AUTO(sl_progress_events_free) sl_progress_events released = {0};
    SL_FOR_EACH (each, &gate->waiters)
        (*each)->place = sl_progress_events_add_partition(&released, (*each)->token);
    take_waiting(gate, time_of(gate), &released);
    move_waiters(gate, time_of(gate), &released);
    return sl_checkpoint_apply(gate->checkpoint, &released, NULL, err);
}

sl_status sl_gate_raise(sl_gate *gate, sl_time time, sl_error *err) {
    if (time <= gate->ordered_through)
        return SL_OK;
    gate->ordered_through = time;
    return sl_gate_release(gate, err);
}
