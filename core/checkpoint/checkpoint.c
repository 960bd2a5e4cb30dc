#include "checkpoint/checkpoint.h"

sl_checkpoint *sl_checkpoint_new(void) {
    return sl_alloc(sizeof(sl_checkpoint));
}

static void add_child(sl_checkpoint *checkpoint, const sl_child *child, sl_time start) {
    sl_partition *partition = sl_checkpoint_add(checkpoint, child->token, start, &child->parents);
    sl_buffer_add(&partition->position.cursor, sl_buffer_bytes(&child->cursor));
}

sl_checkpoint *sl_checkpoint_begin(const sl_beginning *beginning) {
    sl_checkpoint *checkpoint = sl_checkpoint_new();
    checkpoint->header = (sl_checkpoint_header){.generation = 1, .start = beginning->start};
    SL_FOR_EACH (scan, &beginning->scans)
        add_child(checkpoint, scan, beginning->scans_start);
    if (beginning->has_stream)
        sl_checkpoint_add(checkpoint, SL_ROOT_TOKEN, beginning->start, &(sl_string_list){0});
    sl_checkpoint_settle(checkpoint);
    return checkpoint;
}

sl_checkpoint *sl_checkpoint_copy(const sl_checkpoint *checkpoint) {
    sl_checkpoint *copy = sl_checkpoint_new();
    copy->header.generation = checkpoint->header.generation;
    copy->header.retention_ms = checkpoint->header.retention_ms;
    copy->header.deal = checkpoint->header.deal;
    copy->header.tasks = checkpoint->header.tasks;
    copy->header.is_reset = checkpoint->header.is_reset;
    copy->header.start = checkpoint->header.start;
    copy->seal = checkpoint->seal;
    copy->locked_by = checkpoint->locked_by;
    for (size_t i = 0; i < checkpoint->partitions.count; i++)
        sl_checkpoint_add_copy(copy, checkpoint->partitions.items[i]);
    sl_checkpoint_settle(copy);
    return copy;
}

static void forget_moves(sl_partition *partition) {
    sl_string_list_free(&partition->destinations);
    sl_string_list_free(&partition->sources);
}

static void free_partition(sl_partition *partition) {
    forget_moves(partition);
    free(partition->token);
    sl_string_list_free(&partition->parents);
    sl_position_free(&partition->position);
    SL_FOR_EACH (position, &partition->met)
        sl_position_free(position);
    free(partition->met.items);
    free(partition);
}

void sl_checkpoint_free(sl_checkpoint **pointer) {
    sl_checkpoint *checkpoint = *pointer;
    if (checkpoint == NULL)
        return;
    for (size_t i = 0; i < checkpoint->partitions.count; i++)
        free_partition(checkpoint->partitions.items[i]);
    free(checkpoint->partitions.items);
    free(checkpoint->marked.items);
    sl_map_free(&checkpoint->by_token);
    SL_FOR_EACH (gone, &checkpoint->forgotten)
        free(gone->token);
    free(checkpoint->forgotten.items);
    sl_entries_free(&checkpoint->tables);
    free(checkpoint->unsaved_tables.items);
    sl_string_list_free(&checkpoint->header.sinks);
    free(checkpoint->header.source);
    free(checkpoint->header.sink_type);
    free(checkpoint);
    *pointer = NULL;
}

sl_partition *sl_checkpoint_find(const sl_checkpoint *checkpoint, const char *token) {
    return sl_map_get(&checkpoint->by_token, sl_text(token));
}

sl_partition *sl_checkpoint_add(sl_checkpoint *checkpoint, const char *token, sl_time start,
                                const sl_string_list *parents) {
    sl_partition *partition = sl_alloc(sizeof *partition);
    *partition = (sl_partition){.token = sl_strdup(token),
                                .parents = sl_string_list_copy(parents),
                                .start = start,
                                .position = {.time = start},
                                .unsaved = true};
    *SL_PUSH(&checkpoint->partitions) = partition;
    sl_map_add(&checkpoint->by_token, sl_text(partition->token), partition);
    return partition;
}

sl_partition *sl_checkpoint_add_copy(sl_checkpoint *checkpoint, const sl_partition *partition) {
    sl_partition *copy =
        sl_checkpoint_add(checkpoint, partition->token, partition->start, &partition->parents);
    copy->position = sl_position_copy(&partition->position);
    copy->finished = partition->finished;
    copy->drained = partition->drained;
    copy->destinations = sl_string_list_copy(&partition->destinations);
    copy->sources = sl_string_list_copy(&partition->sources);
    return copy;
}

void sl_partition_reach(sl_partition *partition, sl_time time) {
    sl_position_reach(&partition->position, time);
    partition->drained = false;
    forget_moves(partition);
}

void sl_partition_finish(sl_partition *partition, sl_time end) {
    sl_position_free(&partition->position);
    partition->position.time = end;
    partition->finished = partition->unsaved = true;
    forget_moves(partition);
}

static void finish(sl_checkpoint *checkpoint, sl_partition *partition, const sl_mark *end) {
    sl_partition_finish(partition, end->time);
    /* A merge's child is announced by each parent. It cannot have been dropped in between, since
     * this parent has held the floor at or below its start. */
    for (size_t i = 0; i < end->children->count; i++) {
        const sl_child *child = &end->children->items[i];
        if (sl_checkpoint_find(checkpoint, child->token) == NULL)
            add_child(checkpoint, child, end->time);
    }
}

static inline bool reach(sl_partition *partition, sl_time time) {
    if (!sl_position_reach(&partition->position, time))
        return false;
    if (SL_UNLIKELY(partition->destinations.count + partition->sources.count > 0))
        forget_moves(partition);
    return true;
}

static bool note_move(sl_partition *partition, sl_time time, sl_string_list *others,
                      const char *other) {
    bool is_new =
        reach(partition, time) || (time == partition->position.time && !partition->drained &&
                                   !sl_string_list_has(others, other));
    if (is_new)
        sl_string_list_add(others, sl_text(other));
    return is_new;
}

/* An announcer that is past `start` has said this before. One that is not holds the floor there, so
 * the token cannot have ended and been dropped. */
static void announce(sl_checkpoint *checkpoint, const sl_partition *announcer, sl_time start,
                     const char *token) {
    if (start >= announcer->position.time && sl_checkpoint_find(checkpoint, token) == NULL)
        sl_checkpoint_add(checkpoint, token, start, &(sl_string_list){0});
}

/* True for a row that was not covered. */
static inline bool pass_row(sl_checkpoint *checkpoint, sl_partition *scan, const sl_marks *marks,
                            const sl_mark *mark) {
    if (mark->time > scan->position.time) {
        scan->position.time = mark->time;
        scan->unsaved = true;
    }
    bool is_new =
        sl_position_pass_row(&scan->position, sl_marks_cursor(marks, mark), mark->identity);
    checkpoint->rows_passed += is_new;
    return is_new;
}

/* True if the mark changed the partition, which is unfinished. */
static inline bool apply(sl_checkpoint *checkpoint, sl_partition *partition, const sl_marks *marks,
                         const sl_mark *mark) {
    switch (mark->kind) {
    case SL_MARK_RECORD:
        reach(partition, mark->time);
        return sl_position_pass(&partition->position, mark->time, mark->identity);
    case SL_MARK_REACHED:
        return reach(partition, mark->time);
    case SL_MARK_DRAINED:
        reach(partition, mark->time);
        return partition->position.time == mark->time;
    case SL_MARK_ENDED:
        finish(checkpoint, partition, mark);
        return true;
    case SL_MARK_ANNOUNCED:
        announce(checkpoint, partition, mark->time, sl_marks_token(marks, mark->other));
        return false;
    case SL_MARK_MOVED_OUT:
        return note_move(partition, mark->time, &partition->destinations,
                         sl_marks_token(marks, mark->other));
    case SL_MARK_PARKED:
        partition->started = false;
        return note_move(partition, mark->time, &partition->sources,
                         sl_marks_token(marks, mark->other));
    case SL_MARK_ROW:
        return pass_row(checkpoint, partition, marks, mark);
    case SL_MARK_RESTED:
        partition->rested = true;
        return false;
    }
    return false;
}

static bool is_last_unfinished(const sl_checkpoint *checkpoint, const sl_partition *partition) {
    SL_FOR_EACH (other, &checkpoint->partitions)
        if (*other != partition && !(*other)->finished)
            return false;
    return true;
}

/* Accepting such a mark would drop a record that was never delivered, lower the floor, or leave
 * the keys with no partition. */
static inline bool contradicts(const sl_checkpoint *checkpoint, const sl_partition *partition,
                               const sl_marks *marks, const sl_mark *mark) {
    if (mark->kind == SL_MARK_ENDED)
        return partition != NULL &&
               (mark->time < partition->position.time ||
                (mark->children->count == 0 && is_last_unfinished(checkpoint, partition)));
    if (mark->kind == SL_MARK_ANNOUNCED) {
        const sl_partition *known =
            sl_checkpoint_find(checkpoint, sl_marks_token(marks, mark->other));
        return known != NULL && mark->time < known->start;
    }
    if (mark->kind != SL_MARK_RECORD && mark->kind != SL_MARK_ROW)
        return false;
    if (partition == NULL)
        return mark->time >= checkpoint->floor;
    return partition->finished && mark->time > partition->position.time;
}

sl_status sl_checkpoint_fold(sl_checkpoint *checkpoint, const sl_marks *marks, bool *is_new,
                             sl_error *err) {
    checkpoint->marked.count = 0;
    for (size_t i = 0; i < marks->token_offsets.count; i++)
        *SL_PUSH(&checkpoint->marked) = NULL;

    for (size_t i = 0; i < marks->all.count; i++) {
        const sl_mark *mark = &marks->all.items[i];
        const char *token = sl_marks_token(marks, mark->partition);
        sl_partition **known = &checkpoint->marked.items[mark->partition];
        sl_partition *partition = *known != NULL ? *known : sl_checkpoint_find(checkpoint, token);
        *known = partition;
        if (SL_UNLIKELY(contradicts(checkpoint, partition, marks, mark)))
            return sl_fail(err, SL_FATAL,
                           "partition %s at %s contradicts what was read from it before; check "
                           "that the stream is the same one",
                           sl_token_shown(token), sl_time_format(mark->time).text);

        bool changed =
            partition != NULL && !partition->finished && apply(checkpoint, partition, marks, mark);
        if (changed) {
            partition->unsaved = true;
            partition->drained = mark->kind == SL_MARK_DRAINED;
        }
        if (is_new != NULL)
            is_new[i] = changed && (mark->kind == SL_MARK_RECORD || mark->kind == SL_MARK_ROW);
    }
    return SL_OK;
}

void sl_checkpoint_settle(sl_checkpoint *checkpoint) {
    sl_partition **partitions = checkpoint->partitions.items;
    checkpoint->floor = SL_TIME_MAX;
    for (size_t i = 0; i < checkpoint->partitions.count; i++)
        if (!partitions[i]->finished)
            checkpoint->floor = SL_MIN(checkpoint->floor, partitions[i]->position.time);

    size_t kept = 0;
    checkpoint->finished_count = 0;
    for (size_t i = 0; i < checkpoint->partitions.count; i++) {
        sl_partition *partition = partitions[i];
        if (partition->position.time >= checkpoint->floor) {
            checkpoint->finished_count += partition->finished;
            partitions[kept++] = partition;
            continue;
        }
        if (partition->saved_hash != 0)
            *SL_PUSH(&checkpoint->forgotten) =
                (sl_forgotten){sl_strdup(partition->token), partition->saved_parts.count};
        sl_map_remove(&checkpoint->by_token, sl_text(partition->token));
        free_partition(partition);
    }
    checkpoint->partitions.count = kept;
}
