#include "spanner/stream/partition_state.h"

#include "spanner/stream/decoder.h"

sl_partition_state sl_partition_state_make(const char *token, const sl_position *position,
                                           sl_time window) {
    return (sl_partition_state){.is_root = strcmp(token, SL_ROOT_TOKEN) == 0,
                                .window = window,
                                .position = sl_position_copy(position),
                                .read_end = SL_TIME_MAX};
}

void sl_partition_state_free(sl_partition_state *state) {
    sl_position_free(&state->position);
    sl_children_free(&state->children);
}

static void enter_phase(sl_partition_state *state, sl_stream_phase phase) {
    SL_ASSERT(state->phase != SL_STREAM_DRAINED || phase == SL_STREAM_DRAINED);
    state->phase = phase;
}

/* The start is inclusive, since more records may share the position's time. */
void sl_partition_state_begin_query(sl_partition_state *state, sl_time read_end) {
    sl_children_free(&state->children);
    state->moved = state->has_opened = false;
    if (state->phase == SL_STREAM_ENDING)
        enter_phase(state, SL_STREAM_READING);
    sl_time start = state->query_start = state->position.time;
    sl_time end = state->read_end = state->is_root ? SL_TIME_MAX : SL_MAX(start, read_end);
    state->is_window = state->window > 0 && end - start > state->window;
    state->query_end = SL_MAX(state->is_window ? start + state->window : end, state->least_end);
}

/* Records come in order of time, so one that is past the read's end proves the read complete. */
static inline bool drains(sl_partition_state *state, sl_time time) {
    if (time > state->read_end)
        enter_phase(state, SL_STREAM_DRAINED);
    return state->phase == SL_STREAM_DRAINED;
}

static inline sl_status check_in_order(const sl_partition_state *state, sl_time time,
                                       sl_error *err) {
    if (SL_UNLIKELY(state->phase == SL_STREAM_ENDING))
        return sl_fail(err, SL_FATAL, "a record at %s came after the partition's end record",
                       sl_time_format(time).text);
    /* The position would take such a record for a repeat, and it would be lost. */
    if (SL_UNLIKELY(time < state->position.time && time >= state->query_start))
        return sl_fail(err, SL_FATAL, "a record at %s came after the partition had reached %s",
                       sl_time_format(time).text, sl_time_format(state->position.time).text);
    return SL_OK;
}

sl_status sl_partition_state_record(sl_partition_state *state, const sl_change_record *record,
                                    bool *is_new, sl_error *err) {
    sl_time time = record->commit_time;
    if (SL_UNLIKELY(state->is_root || state->children.count > 0))
        return sl_fail(err, SL_FATAL, "a data record at %s came where only children may",
                       sl_time_format(time).text);
    SL_TRY(check_in_order(state, time, err));
    *is_new = !drains(state, time) && sl_position_pass(&state->position, time, record->identity);
    state->moved |= *is_new;
    return SL_OK;
}

/* A heartbeat covers its own instant too, but the position stops at it: a query that starts one
 * tick later may be past the partition's end, and be refused. */
bool sl_partition_state_heartbeat(sl_partition_state *state, sl_time time) {
    bool moved = !state->is_root && state->children.count == 0 &&
                 state->phase != SL_STREAM_ENDING && !drains(state, time) &&
                 sl_position_reach(&state->position, time);
    state->moved |= moved;
    return moved;
}

sl_status sl_partition_state_children(sl_partition_state *state, sl_time start,
                                      sl_children *children, sl_error *err) {
    /* The first partitions are read from the start that was asked for, however old they are. */
    if (state->is_root)
        start = SL_MAX(start, state->position.time);
    if (start < state->position.time)
        return sl_fail(err, SL_FATAL, "children start at %s, but the partition had reached %s",
                       sl_time_format(start).text, sl_time_format(state->position.time).text);
    if (state->children.count > 0 && start != state->end)
        return sl_fail(err, SL_FATAL, "children start both at %s and at %s",
                       sl_time_format(state->end).text, sl_time_format(start).text);
    if (state->children.count + children->count > SL_MAX_CHILDREN)
        return sl_fail(err, SL_FATAL, "there are more than %d children", SL_MAX_CHILDREN);
    if (drains(state, start))
        return SL_OK;

    state->end = start;
    for (size_t i = 0; i < children->count; i++) {
        /* Their parents ended before the start, and will never be read. */
        if (state->is_root)
            sl_string_list_free(&children->items[i].parents);
        *SL_PUSH(&state->children) = children->items[i];
    }
    children->count = 0;
    return SL_OK;
}

/* The initial query's children are not worth hurrying, and a confirming query's are repeats. */
sl_children sl_partition_state_early_children(const sl_partition_state *state, size_t had) {
    if (state->is_root || state->most_children > 0 || state->children.count == had)
        return (sl_children){0};
    return (sl_children){.items = state->children.items + had,
                         .count = state->children.count - had};
}

sl_status sl_partition_state_start_record(sl_partition_state *state, sl_time start,
                                          const sl_string_list *tokens, bool *counts,
                                          sl_error *err) {
    /* A partition may be announced ahead of its start, so this drains nothing. */
    *counts = !state->is_root && start >= state->query_start && start <= state->read_end;
    if (!state->is_root)
        return check_in_order(state, start, err);
    SL_AUTO(sl_children_free) sl_children children = {0};
    for (size_t i = 0; i < tokens->count; i++)
        sl_children_add(&children, sl_text(tokens->items[i]));
    return sl_partition_state_children(state, start, &children, err);
}

bool sl_partition_state_repeats_opening(const sl_partition_state *state, sl_time time) {
    return state->has_opened && time == state->query_start &&
           (time < state->position.time || state->phase == SL_STREAM_ENDING);
}

sl_status sl_partition_state_event_record(sl_partition_state *state, sl_time time, bool *counts,
                                          sl_error *err) {
    SL_TRY(check_in_order(state, time, err));
    sl_partition_state_heartbeat(state, time);
    state->has_opened |= time == state->query_start;
    *counts = !state->is_root && time >= state->query_start && state->phase != SL_STREAM_DRAINED;
    return SL_OK;
}

sl_status sl_partition_state_end_record(sl_partition_state *state, sl_time time, sl_error *err) {
    if (state->is_root)
        return SL_OK;
    if (time < state->position.time)
        return sl_fail(err, SL_FATAL, "the partition ends at %s, but had reached %s",
                       sl_time_format(time).text, sl_time_format(state->position.time).text);
    if (!drains(state, time))
        enter_phase(state, SL_STREAM_ENDING);
    state->end = time;
    return SL_OK;
}

/* A query that ends in the future has to send something: a change, a heartbeat or its last record.
 * With mutable key ranges a query may end half a window later still. Spanner is said to count that
 * from the present, and the emulator counts it from the query's start, so what suits both is tried
 * first. */
static sl_query_outcome confirm_with_later_end(sl_partition_state *state, sl_time now) {
    sl_time longest = state->position.time + state->window + state->window / 2;
    state->least_end = state->window == 0           ? SL_TIME_MAX
                       : state->query_end < longest ? longest
                                                    : now + state->window;
    return SL_OUTCOME_CONFIRM;
}

static sl_query_outcome judge_query_end(sl_partition_state *state, sl_time now) {
    /* The next window starts at the position, so it gets any records that this one left out. */
    if (state->is_window && state->moved)
        return SL_OUTCOME_SLID;
    return state->query_end > now ? SL_OUTCOME_CUT_OFF : confirm_with_later_end(state, now);
}

/* A dropped stream can end with OK between two child records, and a missed child is a key range
 * that nobody reads. No record says that it is the last, so two queries must agree on the children.
 */
sl_query_outcome sl_partition_state_query_ended(sl_partition_state *state, sl_time now) {
    if (state->phase == SL_STREAM_DRAINED)
        return SL_OUTCOME_DRAINED;
    if (state->phase == SL_STREAM_ENDING)
        return SL_OUTCOME_ENDED;
    size_t named = state->children.count;
    if (named > state->most_children) {
        state->most_children = named;
        if (state->is_root)
            return SL_OUTCOME_CONFIRM;
        /* All of the partition's records have come. Confirm from just before its end, since after a
         * long wait its last record may be past retention. */
        sl_position_reach(&state->position, state->end - SL_MICROSECOND);
        return confirm_with_later_end(state, now);
    }
    if (state->most_children > 0)
        return named == state->most_children ? SL_OUTCOME_ENDED : SL_OUTCOME_CUT_OFF;
    return state->is_root ? SL_OUTCOME_CUT_OFF : judge_query_end(state, now);
}
