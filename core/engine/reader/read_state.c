#include "engine/reader/read_state.h"

#include <stdio.h>

#include "checkpoint/join.h"

void sl_head_init(sl_head *head, sl_checkpoint *checkpoint, sl_queue *queue, sl_signals *signals) {
    *head = (sl_head){.queue = queue, .signals = signals, .checkpoint = checkpoint};
    sl_monitor_init(&head->monitor);
}

void sl_head_destroy(sl_head *head) {
    sl_checkpoint_free(&head->checkpoint);
    sl_monitor_destroy(&head->monitor);
}

static bool changes_lineage(const sl_marks *marks) {
    SL_FOR_EACH (mark, &marks->all)
        if (mark->kind != SL_MARK_RECORD && mark->kind != SL_MARK_REACHED &&
            mark->kind != SL_MARK_ROW)
            return true;
    return false;
}

void sl_head_publish(sl_head *head, sl_parcel *parcel) {
    SL_LOCKED(&head->monitor);
    sl_error err;
    if (!head->broken &&
        sl_checkpoint_fold(head->checkpoint, &parcel->marks, NULL, &err) != SL_OK) {
        head->broken = true;
        sl_signals_fail(head->signals, &err);
    }
    if (head->broken) {
        sl_parcel_free(parcel);
        return;
    }
    if (parcel->news != NULL)
        sl_checkpoint_join(head->checkpoint, parcel->news);
    parcel->changes_lineage = changes_lineage(&parcel->marks);
    if (parcel->changes_lineage)
        sl_signals_nudge(head->signals);
    sl_queue_push(head->queue, parcel);
}

bool sl_head_may_move_in(sl_head *head, const char *token, sl_time time,
                         const sl_string_list *sources) {
    SL_LOCKED(&head->monitor);
    return !head->broken && sl_lineage_may_move_in(head->checkpoint, token, time, sources);
}

sl_lineage_state sl_head_advance(sl_head *head, sl_time end, sl_partition_starter *start,
                                 void *context, sl_time *floor) {
    SL_LOCKED(&head->monitor);
    sl_lineage_state state = SL_LINEAGE_READING;
    if (!head->broken)
        state = sl_lineage_advance(head->checkpoint, (sl_lineage_limits){end, SL_FINISHED_CAP},
                                   start, context);
    *floor = head->checkpoint->floor;
    return state;
}

void sl_head_view_scans(sl_head *head, sl_scan_viewer *view, void *context) {
    SL_LOCKED(&head->monitor);
    SL_VECTOR(sl_assignment) scans = {0};
    SL_FOR_EACH (each, &head->checkpoint->partitions)
        if (sl_position_is_scan(&(*each)->position))
            *SL_PUSH(&scans) = (sl_assignment){.token = (*each)->token,
                                               .start = (*each)->start,
                                               .position.cursor = (*each)->position.cursor};
    view(context, scans.items, scans.count);
    free(scans.items);
}

static bool is_slower(const sl_partition *partition, const sl_partition_view *other) {
    return partition->position.time != other->position ? partition->position.time < other->position
                                                       : partition->started && !other->is_reading;
}

static void rank(sl_census *census, const sl_partition *partition) {
    size_t place = census->slowest_count;
    while (place > 0 && is_slower(partition, &census->slowest[place - 1]))
        place--;
    if (place == SL_CENSUS_SLOWEST)
        return;
    census->slowest_count = SL_MIN(census->slowest_count + 1, SL_CENSUS_SLOWEST);
    sl_partition_view *view = &census->slowest[place];
    memmove(view + 1, view, (census->slowest_count - 1 - place) * sizeof *view);
    snprintf(view->token, sizeof view->token, "%s", sl_token_shown(partition->token));
    view->position = partition->position.time;
    view->is_reading = partition->started;
}

void sl_head_take_census(sl_head *head, uint32_t task, uint32_t task_count, sl_census *census) {
    SL_LOCKED(&head->monitor);
    census->reading = census->waiting = census->finished = census->slowest_count = 0;
    SL_FOR_EACH (each, &head->checkpoint->partitions) {
        if (task_count > 1 && sl_task_of((*each)->token, task_count) != task)
            continue;
        bool is_over = (*each)->finished || (*each)->rested;
        ++*(is_over ? &census->finished : (*each)->started ? &census->reading : &census->waiting);
        if (!is_over)
            rank(census, *each);
    }
}

/* The parked partition with the least position, or NULL. */
static const sl_partition *find_first_parked(const sl_checkpoint *checkpoint) {
    const sl_partition *first = NULL;
    SL_FOR_EACH (partition, &checkpoint->partitions)
        if ((first == NULL || (*partition)->position.time < first->position.time) &&
            sl_lineage_awaited_source(checkpoint, *partition) != NULL)
            first = *partition;
    return first;
}

static char *describe(const sl_checkpoint *checkpoint, const sl_partition *partition,
                      uint32_t task_count) {
    const char *parent = sl_lineage_awaited_parent(checkpoint, partition);
    const char *source = sl_lineage_awaited_source(checkpoint, partition);
    SL_AUTO_FREE char *wait =
        parent != NULL   ? sl_format(" and waits for the end of its parent %s", parent)
        : source != NULL ? sl_format(" and waits for a key range from partition %s", source)
                         : sl_strdup("");
    SL_AUTO_FREE char *owner = sl_format(" of task %u", sl_task_of(partition->token, task_count));
    return sl_format("partition %s%s is at %s%s", sl_token_shown(partition->token),
                     task_count > 1 ? owner : "", sl_time_format(partition->position.time).text,
                     wait);
}

char *sl_head_describe_slowest(sl_head *head, sl_time end, uint32_t task_count) {
    SL_LOCKED(&head->monitor);
    const sl_partition *slowest = sl_lineage_slowest(head->checkpoint, end);
    if (slowest == NULL)
        return sl_strdup("every partition has been read");
    const sl_partition *parked = find_first_parked(head->checkpoint);
    if (parked == NULL || sl_lineage_awaited_source(head->checkpoint, slowest) != NULL)
        return describe(head->checkpoint, slowest, task_count);
    SL_AUTO_FREE char *cause = describe(head->checkpoint, slowest, task_count);
    SL_AUTO_FREE char *effect = describe(head->checkpoint, parked, task_count);
    return sl_format("%s; %s", cause, effect);
}
