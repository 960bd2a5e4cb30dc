#include "checkpoint/checkpoint.h"

#include "model/token_text.h"

#define AHEAD_PREFIX "ahead:"

/* Fewer entries are cheap to write, and the checkpoint then keeps to an older format. */
enum { LEAST_PARTITIONS_FOR_QUIET = 32 };

sl_checkpoint *sl_checkpoint_new(void) {
    sl_checkpoint *checkpoint = sl_alloc(sizeof *checkpoint);
    checkpoint->copies = sl_copies_none();
    checkpoint->least_for_quiet = LEAST_PARTITIONS_FOR_QUIET;
    return checkpoint;
}

static void add_child(sl_checkpoint *checkpoint, const sl_child *child, sl_time start) {
    sl_partition *partition = sl_checkpoint_add(checkpoint, child->token, start, &child->parents);
    sl_buffer_add(&partition->position.cursor, sl_buffer_bytes(&child->cursor));
}

sl_checkpoint *sl_checkpoint_begin(const sl_beginning *beginning) {
    sl_checkpoint *checkpoint = sl_checkpoint_new();
    checkpoint->header = (sl_checkpoint_header){.generation = 1, .start = beginning->start};
    SL_FOR_EACH (scan, &beginning->scans)
        add_child(checkpoint, scan, beginning->start);
    if (beginning->has_snapshot) {
        checkpoint->copies.snapshot_time = beginning->start - 1;
        checkpoint->copies.taken.are_known = true;
    }
    if (beginning->has_stream)
        sl_checkpoint_add(checkpoint, SL_ROOT_TOKEN, beginning->start, &(sl_string_list){0});
    sl_checkpoint_settle(checkpoint);
    return checkpoint;
}

sl_checkpoint *sl_checkpoint_copy(const sl_checkpoint *checkpoint) {
    sl_checkpoint *copy = sl_checkpoint_new();
    copy->header.generation = checkpoint->header.generation;
    copy->header.retention_ms = checkpoint->header.retention_ms;
    copy->header.assignment_epoch = checkpoint->header.assignment_epoch;
    copy->header.tasks = checkpoint->header.tasks;
    copy->header.is_reset = checkpoint->header.is_reset;
    copy->header.start = checkpoint->header.start;
    copy->copies = sl_copies_clone(&checkpoint->copies);
    copy->seal = checkpoint->seal;
    copy->unopened_seal_id = checkpoint->unopened_seal_id;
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
    SL_FOR_EACH (position, &partition->sink_positions)
        sl_position_free(position);
    free(partition->sink_positions.items);
    free(partition);
}

void sl_checkpoint_free(sl_checkpoint **pointer) {
    sl_checkpoint *checkpoint = *pointer;
    if (checkpoint == NULL)
        return;
    for (size_t i = 0; i < checkpoint->partitions.count; i++)
        free_partition(checkpoint->partitions.items[i]);
    free(checkpoint->partitions.items);
    free(checkpoint->by_event_index.items);
    sl_map_free(&checkpoint->by_token);
    SL_FOR_EACH (gone, &checkpoint->forgotten)
        free(gone->token);
    free(checkpoint->forgotten.items);
    sl_copies_free(&checkpoint->copies);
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
    *partition =
        (sl_partition){.token = sl_strdup(token),
                       .parents = sl_string_list_copy(parents),
                       .start = start,
                       .position = {.time = start},
                       .is_ahead = sl_bytes_start_with(sl_text(token), SL_LITERAL(AHEAD_PREFIX)),
                       .unsaved = true};
    checkpoint->ahead_count += partition->is_ahead;
    *SL_PUSH(&checkpoint->partitions) = partition;
    sl_map_add(&checkpoint->by_token, sl_text(partition->token), partition);
    return partition;
}

sl_partition *sl_checkpoint_add_copy(sl_checkpoint *checkpoint, const sl_partition *partition) {
    sl_partition *copy =
        sl_checkpoint_add(checkpoint, partition->token, partition->start, &partition->parents);
    copy->position = sl_position_copy(&partition->position);
    if (sl_partition_is_finished(partition))
        sl_partition_set_phase(copy, SL_PARTITION_FINISHED);
    copy->drained = partition->drained;
    copy->destinations = sl_string_list_copy(&partition->destinations);
    copy->sources = sl_string_list_copy(&partition->sources);
    return copy;
}

sl_partition *sl_checkpoint_find_ahead(const sl_checkpoint *checkpoint, const char *token) {
    SL_AUTO_FREE char *name = sl_format(AHEAD_PREFIX "%s", token);
    return sl_checkpoint_find(checkpoint, name);
}

sl_partition *sl_checkpoint_add_ahead(sl_checkpoint *checkpoint, const char *token, sl_time time) {
    SL_AUTO_FREE char *name = sl_format(AHEAD_PREFIX "%s", token);
    sl_partition *ahead = sl_checkpoint_add(checkpoint, name, time, &(sl_string_list){0});
    sl_partition_set_phase(ahead, SL_PARTITION_FINISHED);
    return ahead;
}

/* The caller takes it out of the vector. */
static void drop(sl_checkpoint *checkpoint, sl_partition *partition) {
    if (partition->saved_hash != 0)
        *SL_PUSH(&checkpoint->forgotten) =
            (sl_forgotten){sl_strdup(partition->token), partition->saved_parts.count};
    checkpoint->ahead_count -= partition->is_ahead;
    sl_map_remove(&checkpoint->by_token, sl_text(partition->token));
    free_partition(partition);
}

void sl_checkpoint_start_empty(sl_checkpoint *checkpoint) {
    sl_copies_start_empty(&checkpoint->copies);
    size_t kept = 0;
    SL_FOR_EACH (each, &checkpoint->partitions) {
        if ((*each)->is_ahead)
            drop(checkpoint, *each);
        else
            checkpoint->partitions.items[kept++] = *each;
    }
    checkpoint->partitions.count = kept;
}

void sl_checkpoint_move_back_to_cut(sl_checkpoint *checkpoint) {
    sl_time cut = sl_checkpoint_covered_through(checkpoint) + 1;
    SL_FOR_EACH (each, &checkpoint->partitions) {
        sl_partition *partition = *each;
        if (partition->position.time < cut || partition->is_ahead ||
            strcmp(partition->token, SL_ROOT_TOKEN) == 0)
            continue;
        if (sl_partition_is_finished(partition))
            sl_partition_set_phase(partition, SL_PARTITION_WAITING);
        sl_position_free(&partition->position);
        partition->position.time = SL_MAX(partition->start, cut);
        partition->drained = false;
        forget_moves(partition);
    }
    sl_checkpoint_settle(checkpoint);
}

void sl_checkpoint_drop_scans(sl_checkpoint *checkpoint) {
    SL_FOR_EACH (each, &checkpoint->partitions)
        if (sl_position_is_scan(&(*each)->position))
            sl_partition_finish(*each, (*each)->start);
    sl_checkpoint_settle(checkpoint);
}

void sl_partition_set_phase(sl_partition *partition, sl_partition_phase next) {
    static const unsigned may_follow[] = {[SL_PARTITION_WAITING] = 1 << SL_PARTITION_READING |
                                                                   1 << SL_PARTITION_FINISHED,
                                          [SL_PARTITION_READING] = 1 << SL_PARTITION_WAITING,
                                          [SL_PARTITION_RESTING] = ~(1u << SL_PARTITION_FINISHED),
                                          [SL_PARTITION_FINISHED] = ~(1u << SL_PARTITION_FINISHED)};
    SL_ASSERT(may_follow[next] & 1u << partition->phase);
    partition->phase = next;
}

void sl_partition_park(sl_partition *partition) {
    if (partition->phase == SL_PARTITION_READING)
        sl_partition_set_phase(partition, SL_PARTITION_WAITING);
}

void sl_partition_reach(sl_partition *partition, sl_time time) {
    sl_position_reach(&partition->position, time);
    partition->drained = false;
    forget_moves(partition);
}

void sl_partition_finish(sl_partition *partition, sl_time end) {
    sl_position_free(&partition->position);
    partition->position.time = end;
    sl_partition_set_phase(partition, SL_PARTITION_FINISHED);
    partition->unsaved = true;
    forget_moves(partition);
}

static void apply_end(sl_checkpoint *checkpoint, sl_partition *partition,
                      const sl_progress_event *end) {
    if (end->is_unconfirmed)
        partition->is_ending = true;
    else
        sl_partition_finish(partition, end->time);
    /* A merge's child is announced by each parent. It cannot have been dropped in between, since
     * this parent has held the low watermark at or below its start. */
    SL_FOR_EACH (child, end->children)
        if (sl_checkpoint_find(checkpoint, child->token) == NULL)
            add_child(checkpoint, child, end->time);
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

/* An announcer that is past `start` has said this before. One that is not holds the low watermark
 * there, so the token cannot have ended and been dropped. The announcer is absent if it has been
 * dropped, or if its parent's end still waits behind a gate. */
static void announce(sl_checkpoint *checkpoint, const sl_partition *announcer, sl_time start,
                     const char *token) {
    bool is_news = announcer == NULL
                       ? start >= checkpoint->low_watermark
                       : !sl_partition_is_finished(announcer) && start >= announcer->position.time;
    if (is_news && sl_checkpoint_find(checkpoint, token) == NULL)
        sl_checkpoint_add(checkpoint, token, start, &(sl_string_list){0});
}

/* True for a row that was not covered. */
static inline bool pass_row(sl_checkpoint *checkpoint, sl_partition *scan,
                            const sl_progress_events *events, const sl_progress_event *event) {
    if (event->time > scan->position.time) {
        scan->position.time = event->time;
        scan->unsaved = true;
    }
    bool is_new = sl_position_pass_row(&scan->position, sl_progress_events_cursor(events, event),
                                       event->identity);
    checkpoint->rows_passed += is_new;
    return is_new;
}

/* True if the event changed the partition, which is unfinished. */
static inline bool apply(sl_checkpoint *checkpoint, sl_partition *partition,
                         const sl_progress_events *events, const sl_progress_event *event) {
    switch (event->kind) {
    case SL_EVENT_RECORD:
        reach(partition, event->time);
        return sl_position_pass(&partition->position, event->time, event->identity);
    case SL_EVENT_REACHED:
        return reach(partition, event->time);
    case SL_EVENT_DRAINED:
        reach(partition, event->time);
        return partition->position.time == event->time;
    case SL_EVENT_ENDED:
        apply_end(checkpoint, partition, event);
        return !event->is_unconfirmed;
    case SL_EVENT_MOVED_OUT:
        return note_move(partition, event->time, &partition->destinations,
                         sl_progress_events_token(events, event->other));
    case SL_EVENT_PARKED:
        sl_partition_park(partition);
        return note_move(partition, event->time, &partition->sources,
                         sl_progress_events_token(events, event->other));
    case SL_EVENT_ROW:
        return pass_row(checkpoint, partition, events, event);
    case SL_EVENT_RESTED:
        sl_partition_set_phase(partition, SL_PARTITION_RESTING);
        return false;
    case SL_EVENT_ANNOUNCED:
    case SL_EVENT_COPIED:
        break;
    }
    return false;
}

static bool is_last_unfinished(const sl_checkpoint *checkpoint, const sl_partition *partition) {
    SL_FOR_EACH (other, &checkpoint->partitions)
        if (*other != partition && !sl_partition_is_finished(*other))
            return false;
    return true;
}

/* Accepting such an event would drop a record that was never delivered, lower the low watermark, or
 * leave the keys with no partition. */
static inline bool contradicts(const sl_checkpoint *checkpoint, const sl_partition *partition,
                               const sl_progress_events *events, const sl_progress_event *event) {
    if (event->kind == SL_EVENT_ENDED)
        return partition != NULL &&
               (event->time < partition->position.time ||
                (event->children->count == 0 && is_last_unfinished(checkpoint, partition)));
    if (event->kind == SL_EVENT_ANNOUNCED) {
        const sl_partition *known =
            sl_checkpoint_find(checkpoint, sl_progress_events_token(events, event->other));
        return known != NULL && event->time < known->start;
    }
    if (event->kind != SL_EVENT_RECORD && event->kind != SL_EVENT_ROW)
        return false;
    if (partition == NULL)
        return event->time >= checkpoint->low_watermark;
    return sl_partition_is_finished(partition) && event->time > partition->position.time;
}

/* True for a row that was pending. */
static inline bool apply_copied(sl_checkpoint *checkpoint, const sl_progress_events *events,
                                size_t index) {
    bool is_new = events->all.items[index].copied.sinks & checkpoint->sink_bit &&
                  sl_copies_apply(&checkpoint->copies, events, index);
    checkpoint->rows_passed += is_new;
    return is_new;
}

sl_status sl_checkpoint_apply(sl_checkpoint *checkpoint, const sl_progress_events *events,
                              bool *is_new, sl_error *err) {
    checkpoint->by_event_index.count = 0;
    for (size_t i = 0; i < events->token_offsets.count; i++)
        *SL_PUSH(&checkpoint->by_event_index) = NULL;

    for (size_t i = 0; i < events->all.count; i++) {
        const sl_progress_event *event = &events->all.items[i];
        if (SL_UNLIKELY(event->kind == SL_EVENT_COPIED)) {
            bool is_pending = apply_copied(checkpoint, events, i);
            if (is_new != NULL)
                is_new[i] = is_pending;
            continue;
        }
        const char *token = sl_progress_events_token(events, event->partition);
        sl_partition **known = &checkpoint->by_event_index.items[event->partition];
        sl_partition *partition = *known != NULL ? *known : sl_checkpoint_find(checkpoint, token);
        *known = partition;
        if (SL_UNLIKELY(contradicts(checkpoint, partition, events, event)))
            return sl_fail(err, SL_FATAL,
                           "partition %s at %s contradicts what was read from it before; check "
                           "that the stream is the same one",
                           sl_token_brief(token).text, sl_time_format(event->time).text);

        if (SL_UNLIKELY(event->kind == SL_EVENT_ANNOUNCED))
            announce(checkpoint, partition, event->time,
                     sl_progress_events_token(events, event->other));
        bool changed = partition != NULL && !sl_partition_is_finished(partition) &&
                       apply(checkpoint, partition, events, event);
        if (changed) {
            if (event->kind == SL_EVENT_REACHED)
                partition->has_idled = true;
            else
                partition->unsaved = true;
            partition->drained = event->kind == SL_EVENT_DRAINED;
        }
        if (is_new != NULL)
            is_new[i] = changed && (event->kind == SL_EVENT_RECORD || event->kind == SL_EVENT_ROW);
    }
    return SL_OK;
}

void sl_checkpoint_settle(sl_checkpoint *checkpoint) {
    sl_partition **partitions = checkpoint->partitions.items;
    checkpoint->low_watermark = SL_TIME_MAX;
    for (size_t i = 0; i < checkpoint->partitions.count; i++)
        if (!sl_partition_is_finished(partitions[i]))
            checkpoint->low_watermark =
                SL_MIN(checkpoint->low_watermark, partitions[i]->position.time);

    size_t kept = 0;
    checkpoint->finished_count = 0;
    for (size_t i = 0; i < checkpoint->partitions.count; i++) {
        sl_partition *partition = partitions[i];
        if (partition->position.time < checkpoint->low_watermark) {
            drop(checkpoint, partition);
            continue;
        }
        checkpoint->finished_count += sl_partition_has_given_all(partition);
        partitions[kept++] = partition;
    }
    checkpoint->partitions.count = kept;
}

sl_time sl_checkpoint_furthest(const sl_checkpoint *checkpoint) {
    sl_time furthest = 0;
    SL_FOR_EACH (partition, &checkpoint->partitions)
        furthest = SL_MAX(furthest, (*partition)->position.time);
    return furthest;
}

sl_time sl_checkpoint_covered_through(const sl_checkpoint *checkpoint) {
    sl_time through = SL_TIME_MAX - 1;
    SL_FOR_EACH (partition, &checkpoint->partitions)
        if (!sl_partition_is_finished(*partition))
            through = SL_MIN(through, (*partition)->position.time - !(*partition)->drained);
    return through;
}

sl_time sl_checkpoint_watermark(const sl_checkpoint *checkpoint) {
    if (sl_checkpoint_is_in_snapshot(checkpoint))
        return 0;
    return SL_MIN(sl_checkpoint_covered_through(checkpoint), checkpoint->copies.gate - 1);
}
