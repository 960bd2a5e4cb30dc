#include "engine/reader/read_state.h"

#include <stdio.h>

#include "checkpoint/join.h"
#include "model/token_text.h"

/* Gives the time through which every partition has been read. */
static sl_time move_frontier(sl_read_state *read_state) {
    sl_time through = sl_checkpoint_covered_through(read_state->checkpoint);
    atomic_store(&read_state->frontier, SL_MIN(through, read_state->checkpoint->copies.gate) + 1);
    return through;
}

void sl_read_state_init(sl_read_state *read_state, sl_checkpoint *checkpoint, sl_queue *queue,
                        sl_task_events *task_events, bool has_commit_order) {
    *read_state = (sl_read_state){.queue = queue,
                                  .task_events = task_events,
                                  .gate = checkpoint->copies.gate,
                                  .has_commit_order = has_commit_order,
                                  .checkpoint = checkpoint};
    sl_monitor_init(&read_state->monitor);
    move_frontier(read_state);
}

void sl_read_state_destroy(sl_read_state *read_state) {
    sl_checkpoint_free(&read_state->checkpoint);
    sl_monitor_destroy(&read_state->monitor);
}

static bool unblocks_partitions(const sl_progress_events *events) {
    SL_FOR_EACH (event, &events->all)
        if (event->kind != SL_EVENT_RECORD && event->kind != SL_EVENT_REACHED &&
            event->kind != SL_EVENT_ROW && event->kind != SL_EVENT_COPIED)
            return true;
    return false;
}

void sl_read_state_publish(sl_read_state *read_state, sl_record_batch *batch) {
    SL_LOCKED(&read_state->monitor);
    sl_error err;
    if (!read_state->broken &&
        sl_checkpoint_apply(read_state->checkpoint, &batch->events, NULL, &err) != SL_OK) {
        read_state->broken = true;
        sl_task_events_fail(read_state->task_events, &err);
    }
    if (read_state->broken) {
        sl_record_batch_free(batch);
        return;
    }
    if (batch->peer_checkpoint != NULL)
        sl_checkpoint_join(read_state->checkpoint, batch->peer_checkpoint);
    sl_copies *copies = &read_state->checkpoint->copies;
    copies->gate = SL_MAX(copies->gate, batch->gate);
    atomic_store(&read_state->gate, copies->gate);
    if (read_state->has_commit_order)
        batch->read_through = move_frontier(read_state);
    SL_FOR_EACH (chunk, &batch->returned)
        (*chunk)->is_returned = true;
    batch->unblocks_partitions = unblocks_partitions(&batch->events);
    bool is_first = batch->events.all.count > 0 && !atomic_exchange(&read_state->has_heard, true);
    if (batch->unblocks_partitions || batch->returned.count > 0 || is_first)
        sl_task_events_nudge(read_state->task_events);
    sl_queue_push(read_state->queue, batch);
}

bool sl_read_state_may_move_in(sl_read_state *read_state, const char *token, sl_time time,
                               const sl_string_list *sources) {
    SL_LOCKED(&read_state->monitor);
    return !read_state->broken &&
           sl_scheduler_may_move_in(read_state->checkpoint, token, time, sources);
}

typedef SL_VECTOR(const sl_partition *) partition_list;

static void add_to_list(void *list, const sl_partition *partition) {
    *SL_PUSH((partition_list *)list) = partition;
}

sl_scheduler_state sl_read_state_advance(sl_read_state *read_state, sl_time end,
                                         sl_partition_starter *start, void *context,
                                         sl_time *low_watermark) {
    partition_list due = {0};
    sl_scheduler_state state = SL_SCHEDULER_READING;
    sl_monitor_lock(&read_state->monitor);
    if (!read_state->broken)
        state = sl_scheduler_advance(
            read_state->checkpoint, (sl_scheduler_limits){end, SL_FINISHED_CAP}, add_to_list, &due);
    *low_watermark = sl_checkpoint_reported_low_watermark(read_state->checkpoint);
    sl_monitor_unlock(&read_state->monitor);

    /* These need no lock: a reader changes only the partition that it reads, and only this thread
     * joins peer checkpoints or drops partitions. */
    SL_FOR_EACH (partition, &due)
        start(context, *partition);
    free(due.items);
    return state;
}

void sl_read_state_step_copier(sl_read_state *read_state, sl_copier *copier, sl_time now,
                               sl_copier_orders *orders) {
    SL_LOCKED(&read_state->monitor);
    if (read_state->broken)
        return;
    sl_checkpoint_settle(read_state->checkpoint);
    sl_copier_step(copier, read_state->checkpoint, now, orders);
}

static bool is_slower(const sl_partition *partition, const sl_partition_view *other) {
    return partition->position.time != other->position
               ? partition->position.time < other->position
               : partition->phase == SL_PARTITION_READING && !other->is_reading;
}

static void rank(sl_partition_counts *counts, const sl_partition *partition) {
    size_t place = counts->slowest_count;
    while (place > 0 && is_slower(partition, &counts->slowest[place - 1]))
        place--;
    if (place == SL_SLOWEST_SHOWN)
        return;
    counts->slowest_count = SL_MIN(counts->slowest_count + 1, SL_SLOWEST_SHOWN);
    sl_partition_view *view = &counts->slowest[place];
    memmove(view + 1, view, (counts->slowest_count - 1 - place) * sizeof *view);
    snprintf(view->token, sizeof view->token, "%s",
             *partition->token != '\0' ? partition->token : sl_token_brief(SL_ROOT_TOKEN).text);
    view->position = partition->position.time;
    view->is_reading = partition->phase == SL_PARTITION_READING;
}

void sl_read_state_count_partitions(sl_read_state *read_state, uint32_t task, uint32_t task_count,
                                    sl_partition_counts *counts) {
    SL_LOCKED(&read_state->monitor);
    counts->reading = counts->waiting = counts->finished = counts->slowest_count = 0;
    SL_FOR_EACH (each, &read_state->checkpoint->partitions) {
        if (task_count > 1 && sl_task_of((*each)->token, task_count) != task)
            continue;
        bool is_over = sl_partition_is_finished(*each) || (*each)->phase == SL_PARTITION_RESTING;
        ++*(is_over                                  ? &counts->finished
            : (*each)->phase == SL_PARTITION_READING ? &counts->reading
                                                     : &counts->waiting);
        if (!is_over)
            rank(counts, *each);
    }
}

/* The parked partition with the least position, or NULL. */
static const sl_partition *find_first_parked(const sl_checkpoint *checkpoint) {
    const sl_partition *first = NULL;
    SL_FOR_EACH (partition, &checkpoint->partitions)
        if ((first == NULL || (*partition)->position.time < first->position.time) &&
            sl_scheduler_awaited_source(checkpoint, *partition) != NULL)
            first = *partition;
    return first;
}

static char *describe(const sl_checkpoint *checkpoint, const sl_partition *partition,
                      uint32_t task_count) {
    const char *parent = sl_scheduler_awaited_parent(checkpoint, partition);
    const char *source = sl_scheduler_awaited_source(checkpoint, partition);
    SL_AUTO_FREE char *wait =
        parent != NULL
            ? sl_format(" and waits for the end of its parent %s", sl_token_brief(parent).text)
        : source != NULL
            ? sl_format(" and waits for a key range from partition %s", sl_token_brief(source).text)
            : sl_strdup("");
    SL_AUTO_FREE char *owner = sl_format(" of task %u", sl_task_of(partition->token, task_count));
    return sl_format("partition %s%s is at %s%s", sl_token_brief(partition->token).text,
                     task_count > 1 ? owner : "", sl_time_format(partition->position.time).text,
                     wait);
}

char *sl_read_state_describe_slowest(sl_read_state *read_state, sl_time end, uint32_t task_count) {
    SL_LOCKED(&read_state->monitor);
    const sl_partition *slowest = sl_scheduler_slowest(read_state->checkpoint, end);
    if (slowest == NULL)
        return sl_strdup("every partition has been read");
    const sl_partition *parked = find_first_parked(read_state->checkpoint);
    if (parked == NULL || sl_scheduler_awaited_source(read_state->checkpoint, slowest) != NULL)
        return describe(read_state->checkpoint, slowest, task_count);
    SL_AUTO_FREE char *cause = describe(read_state->checkpoint, slowest, task_count);
    SL_AUTO_FREE char *effect = describe(read_state->checkpoint, parked, task_count);
    return sl_format("%s; %s", cause, effect);
}
