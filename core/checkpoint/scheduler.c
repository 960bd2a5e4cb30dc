#include "checkpoint/scheduler.h"

/* Leaves in *ours the moves that are in *theirs too, or all of theirs if that side is behind. */
static void meet_moves(sl_string_list *ours, const sl_string_list *theirs, bool they_are_behind) {
    sl_string_list both = {0};
    for (size_t i = 0; i < theirs->count; i++)
        if (they_are_behind || sl_string_list_has(ours, theirs->items[i]))
            sl_string_list_add(&both, sl_text(theirs->items[i]));
    sl_string_list_free(ours);
    *ours = both;
}

/* Moves the read state's partition back to where one more sink's checkpoint has it. */
static void intersect_partition(sl_partition *ours, const sl_partition *theirs) {
    if (theirs == NULL || sl_partition_is_finished(theirs))
        return;
    if (sl_position_is_scan(&theirs->position))
        *SL_PUSH(&ours->sink_positions) = sl_position_copy(
            &(sl_position){.time = theirs->position.time, .cursor = theirs->position.cursor});
    /* A stored partition that has moved may no longer list its parents. */
    if (ours->parents.count == 0)
        ours->parents = sl_string_list_copy(&theirs->parents);
    bool they_are_behind =
        sl_partition_is_finished(ours) || theirs->position.time < ours->position.time;
    if (they_are_behind || theirs->position.time == ours->position.time) {
        ours->drained = theirs->drained && (they_are_behind || ours->drained);
        meet_moves(&ours->destinations, &theirs->destinations, they_are_behind);
        meet_moves(&ours->sources, &theirs->sources, they_are_behind);
    }

    if (sl_partition_is_finished(ours)) {
        sl_partition_set_phase(ours, SL_PARTITION_WAITING);
        sl_position_free(&ours->position);
        ours->position = sl_position_copy(&theirs->position);
    } else {
        sl_position_meet(&ours->position, &theirs->position);
    }
}

/* An ancestor that has yet to announce a partition holds the low watermark at or below its start.
 */
static bool is_announced_in_all(const sl_partition *partition,
                                const sl_checkpoint *const *checkpoints, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (partition->start >= checkpoints[i]->low_watermark &&
            sl_checkpoint_find(checkpoints[i], partition->token) == NULL)
            return false;
    return true;
}

sl_checkpoint *sl_scheduler_intersect(const sl_checkpoint *const *checkpoints, size_t count) {
    sl_checkpoint *read_state = sl_checkpoint_new();
    for (size_t i = 0; i < count; i++) {
        const sl_copies *copies = &checkpoints[i]->copies;
        read_state->copies.gate = SL_MIN(read_state->copies.gate, copies->gate);
        read_state->copies.snapshot_time =
            SL_MAX(read_state->copies.snapshot_time, copies->snapshot_time);
        for (size_t j = 0; j < checkpoints[i]->partitions.count; j++) {
            const sl_partition *partition = checkpoints[i]->partitions.items[j];
            /* What some sink has not heard of is announced again when its parent is read. */
            if (partition->is_ahead || sl_checkpoint_find(read_state, partition->token) != NULL ||
                !is_announced_in_all(partition, checkpoints, count))
                continue;
            sl_partition *least = sl_checkpoint_add_copy(read_state, partition);
            for (size_t k = 0; k < count; k++)
                intersect_partition(least, sl_checkpoint_find(checkpoints[k], partition->token));
        }
    }
    sl_checkpoint_settle(read_state);
    return read_state;
}

static bool has_more(const sl_partition *partition, sl_time end) {
    sl_time time = partition->position.time;
    return !sl_partition_is_finished(partition) && partition->phase != SL_PARTITION_RESTING &&
           (time < end || (time == end && !partition->drained));
}

const char *sl_scheduler_awaited_parent(const sl_checkpoint *read_state,
                                        const sl_partition *partition) {
    /* Only a partition that was once started can have moved, and by now its parents may have been
     * dropped. Until it moves it holds the low watermark at their end, so they are all still here.
     */
    if (partition->position.time > partition->start)
        return NULL;
    for (size_t i = 0; i < partition->parents.count; i++) {
        const sl_partition *parent = sl_checkpoint_find(read_state, partition->parents.items[i]);
        if (parent == NULL || !sl_partition_has_given_all(parent))
            return partition->parents.items[i];
    }
    return NULL;
}

/* Whether the source has given every record of what it moves to `destination` at `time`. To have
 * reached that time is too little, since more records may share it. To ask that it be past it is
 * too much, since two partitions that trade ranges would wait for each other. */
static bool has_let_go(const sl_partition *source, sl_time time, const char *destination) {
    return source != NULL &&
           (!has_more(source, time) || (source->position.time == time &&
                                        sl_string_list_has(&source->destinations, destination)));
}

bool sl_scheduler_may_move_in(const sl_checkpoint *read_state, const char *token, sl_time time,
                              const sl_string_list *sources) {
    const sl_partition *partition = sl_checkpoint_find(read_state, token);
    if (!has_more(partition, time)) /* A bounded read has been through this before. */
        return true;
    for (size_t i = 0; i < sources->count; i++) {
        /* It would not have been started again with that wait still open. */
        bool has_waited = partition->position.time == time &&
                          sl_string_list_has(&partition->sources, sources->items[i]);
        if (!has_waited &&
            !has_let_go(sl_checkpoint_find(read_state, sources->items[i]), time, token))
            return false;
    }
    return true;
}

static const char *find_awaited_source(const sl_checkpoint *read_state,
                                       const sl_partition *partition, bool absent_too) {
    for (size_t i = 0; i < partition->sources.count; i++) {
        const sl_partition *source = sl_checkpoint_find(read_state, partition->sources.items[i]);
        if ((source != NULL || absent_too) &&
            !has_let_go(source, partition->position.time, partition->token))
            return partition->sources.items[i];
    }
    return NULL;
}

const char *sl_scheduler_awaited_source(const sl_checkpoint *read_state,
                                        const sl_partition *partition) {
    return partition->phase == SL_PARTITION_READING
               ? NULL
               : find_awaited_source(read_state, partition, true);
}

/* An absent source may yet be announced, but only by a partition that is not past the move. So when
 * nothing at the low watermark can be read, it has ended: below the low watermark, or before the
 * connector's start.
 */
static bool start_those_whose_sources_are_gone(sl_checkpoint *read_state, sl_time end,
                                               sl_partition_starter *start, void *context) {
    bool any = false;
    for (size_t i = 0; i < read_state->partitions.count; i++) {
        sl_partition *partition = read_state->partitions.items[i];
        if (partition->sources.count > 0 && partition->position.time == read_state->low_watermark &&
            has_more(partition, end) && find_awaited_source(read_state, partition, false) == NULL) {
            any = true;
            sl_partition_set_phase(partition, SL_PARTITION_READING);
            start(context, partition);
        }
    }
    return any;
}

sl_scheduler_state sl_scheduler_advance(sl_checkpoint *read_state, sl_scheduler_limits limits,
                                        sl_partition_starter *start, void *context) {
    sl_checkpoint_settle(read_state);
    bool capped = read_state->finished_count > limits.finished_cap;
    bool any_left = false, any_reading = false, low_watermark_is_read = false;
    for (size_t i = 0; i < read_state->partitions.count; i++) {
        sl_partition *partition = read_state->partitions.items[i];
        if (!has_more(partition, limits.end))
            continue;
        if (partition->phase == SL_PARTITION_WAITING &&
            (!capped || partition->start <= read_state->low_watermark) &&
            sl_scheduler_awaited_parent(read_state, partition) == NULL &&
            sl_scheduler_awaited_source(read_state, partition) == NULL) {
            sl_partition_set_phase(partition, SL_PARTITION_READING);
            start(context, partition);
        }
        any_left = true;
        any_reading |= partition->phase == SL_PARTITION_READING;
        low_watermark_is_read |= partition->phase == SL_PARTITION_READING &&
                                 partition->position.time == read_state->low_watermark;
    }
    if (!low_watermark_is_read)
        any_reading |= start_those_whose_sources_are_gone(read_state, limits.end, start, context);
    return any_reading ? SL_SCHEDULER_READING
           : any_left  ? SL_SCHEDULER_STUCK
                       : SL_SCHEDULER_COMPLETE;
}

const sl_partition *sl_scheduler_slowest(const sl_checkpoint *read_state, sl_time end) {
    const sl_partition *slowest = NULL;
    for (size_t i = 0; i < read_state->partitions.count; i++) {
        const sl_partition *partition = read_state->partitions.items[i];
        if (has_more(partition, end) &&
            (slowest == NULL || partition->position.time < slowest->position.time ||
             (partition->position.time == slowest->position.time &&
              partition->phase == SL_PARTITION_READING)))
            slowest = partition;
    }
    return slowest;
}
