#include "checkpoint/join.h"

#include "base/hash.h"

uint32_t sl_task_of(const char *token, uint32_t task_count) {
    return (uint32_t)(XXH3_64bits(token, strlen(token)) % task_count);
}

/* True if it added any. */
static bool join_moves(sl_string_list *ours, const sl_string_list *theirs) {
    size_t before = ours->count;
    SL_FOR_EACH (other, theirs)
        if (!sl_string_list_has(ours, *other))
            sl_string_list_add(ours, sl_text(*other));
    return ours->count > before;
}

static void join_partition(sl_partition *ours, const sl_partition *theirs) {
    if (sl_partition_is_finished(theirs)) {
        sl_partition_finish(ours, theirs->position.time);
        return;
    }
    if (theirs->position.time < ours->position.time)
        return;
    if (theirs->position.time > ours->position.time)
        sl_partition_reach(ours, theirs->position.time);
    sl_position_join(&ours->position, &theirs->position);
    ours->drained |= theirs->drained;
    join_moves(&ours->destinations, &theirs->destinations);
    /* Its own task has parked it, which the scheduler must know to tell when nothing can be read.
     */
    if (join_moves(&ours->sources, &theirs->sources))
        sl_partition_park(ours);
}

static void join_ahead(sl_checkpoint *ours, const sl_partition *theirs) {
    sl_partition *known = sl_checkpoint_find(ours, theirs->token);
    if (known == NULL)
        known = sl_checkpoint_add_copy(ours, theirs);
    sl_position_join(&known->position, &theirs->position);
    known->unsaved = true;
}

void sl_checkpoint_join(sl_checkpoint *ours, const sl_checkpoint *theirs) {
    ours->copies.gate = SL_MAX(ours->copies.gate, theirs->copies.gate);
    sl_checkpoint_settle(ours);
    /* A partition that one side lacks has ended if it began below that side's low watermark.
     * Otherwise that side has yet to hear of it. */
    SL_FOR_EACH (each, &ours->partitions) {
        const sl_partition *other = sl_checkpoint_find(theirs, (*each)->token);
        if (other != NULL && !sl_partition_is_finished(*each))
            join_partition(*each, other);
        else if (other == NULL && !sl_partition_is_finished(*each) &&
                 (*each)->start < theirs->low_watermark)
            sl_partition_finish(*each, (*each)->position.time);
    }
    SL_FOR_EACH (each, &theirs->partitions)
        if ((*each)->is_ahead)
            join_ahead(ours, *each);
        else if ((*each)->start >= ours->low_watermark &&
                 sl_checkpoint_find(ours, (*each)->token) == NULL)
            sl_checkpoint_add_copy(ours, *each);
    sl_checkpoint_settle(ours);
}
