#include "spanner/stream/partition_state.h"

#include "spanner/stream/decoder.h"

sl_partition_state sl_partition_state_make(const char *token, const sl_position *position,
                                           sl_time window) {
    return (sl_partition_state){.is_root = strcmp(token, SL_ROOT_TOKEN) == 0,
                                .window = window,
                                .position = sl_position_copy(position),
                                .read_end = SL_TIME_MAX};
}

void sl_partition_state_free(sl_partition_state *progress) {
    sl_position_free(&progress->position);
    sl_children_free(&progress->children);
}

/* The start is inclusive, since more records may share the position's time. */
void sl_partition_state_begin_query(sl_partition_state *progress, sl_time read_end) {
    sl_children_free(&progress->children);
    progress->moved = progress->saw_end_record = false;
    sl_time start = progress->query_start = progress->position.time;
    sl_time end = progress->read_end = progress->is_root ? SL_TIME_MAX : SL_MAX(start, read_end);
    progress->is_window = progress->window > 0 && end - start > progress->window;
    progress->query_end =
        SL_MAX(progress->is_window ? start + progress->window : end, progress->least_end);
}

/* Records come in order of time, so one that is past the read's end proves the read complete. */
static inline bool drains(sl_partition_state *progress, sl_time time) {
    progress->is_drained |= time > progress->read_end;
    return progress->is_drained;
}

static inline sl_status check_in_order(const sl_partition_state *progress, sl_time time,
                                       sl_error *err) {
    if (SL_UNLIKELY(progress->saw_end_record))
        return sl_fail(err, SL_FATAL, "a record at %s came after the partition's end record",
                       sl_time_format(time).text);
    /* The position would pass it off as a repeat, and it would be lost. */
    if (SL_UNLIKELY(time < progress->position.time && time >= progress->query_start))
        return sl_fail(err, SL_FATAL, "a record at %s came after the partition had reached %s",
                       sl_time_format(time).text, sl_time_format(progress->position.time).text);
    return SL_OK;
}

sl_status sl_partition_state_record(sl_partition_state *progress, const sl_change_record *record,
                                    bool *is_new, sl_error *err) {
    sl_time time = record->commit_time;
    if (SL_UNLIKELY(progress->is_root || progress->children.count > 0))
        return sl_fail(err, SL_FATAL, "a data record at %s came where only children may",
                       sl_time_format(time).text);
    SL_TRY(check_in_order(progress, time, err));
    *is_new =
        !drains(progress, time) && sl_position_pass(&progress->position, time, record->identity);
    progress->moved |= *is_new;
    return SL_OK;
}

/* A heartbeat covers its own instant too, but the position stops at it: a query that starts one
 * tick later may be past the partition's end, and be refused. */
bool sl_partition_state_heartbeat(sl_partition_state *progress, sl_time time) {
    bool moved = !progress->is_root && progress->children.count == 0 && !progress->saw_end_record &&
                 !drains(progress, time) && sl_position_reach(&progress->position, time);
    progress->moved |= moved;
    return moved;
}

sl_status sl_partition_state_children(sl_partition_state *progress, sl_time start,
                                      sl_children *children, sl_error *err) {
    /* The first partitions are read from the start that was asked for, however old they are. */
    if (progress->is_root)
        start = SL_MAX(start, progress->position.time);
    if (start < progress->position.time)
        return sl_fail(err, SL_FATAL, "children start at %s, but the partition had reached %s",
                       sl_time_format(start).text, sl_time_format(progress->position.time).text);
    if (progress->children.count > 0 && start != progress->end)
        return sl_fail(err, SL_FATAL, "children start both at %s and at %s",
                       sl_time_format(progress->end).text, sl_time_format(start).text);
    if (progress->children.count + children->count > SL_MAX_CHILDREN)
        return sl_fail(err, SL_FATAL, "there are more than %d children", SL_MAX_CHILDREN);
    if (drains(progress, start))
        return SL_OK;

    progress->end = start;
    for (size_t i = 0; i < children->count; i++) {
        /* Their parents ended before the start, and will never be read. */
        if (progress->is_root)
            sl_string_list_free(&children->items[i].parents);
        *SL_PUSH(&progress->children) = children->items[i];
    }
    children->count = 0;
    return SL_OK;
}

sl_status sl_partition_state_start_record(sl_partition_state *progress, sl_time start,
                                          const sl_string_list *tokens, bool *counts,
                                          sl_error *err) {
    /* A partition may be announced ahead of its start, so this drains nothing. */
    *counts = !progress->is_root && start >= progress->query_start && start <= progress->read_end;
    if (!progress->is_root)
        return check_in_order(progress, start, err);
    SL_AUTO(sl_children_free) sl_children children = {0};
    for (size_t i = 0; i < tokens->count; i++)
        sl_children_add(&children, sl_text(tokens->items[i]));
    return sl_partition_state_children(progress, start, &children, err);
}

sl_status sl_partition_state_event_record(sl_partition_state *progress, sl_time time, bool *counts,
                                          sl_error *err) {
    SL_TRY(check_in_order(progress, time, err));
    sl_partition_state_heartbeat(progress, time);
    *counts = !progress->is_root && time >= progress->query_start && !progress->is_drained;
    return SL_OK;
}

sl_status sl_partition_state_end_record(sl_partition_state *progress, sl_time time, sl_error *err) {
    if (progress->is_root)
        return SL_OK;
    if (time < progress->position.time)
        return sl_fail(err, SL_FATAL, "the partition ends at %s, but had reached %s",
                       sl_time_format(time).text, sl_time_format(progress->position.time).text);
    progress->saw_end_record = !drains(progress, time);
    progress->end = time;
    return SL_OK;
}

/* A query that ends in the future has to send something: a change, a heartbeat or its last record.
 * With mutable key ranges a query may end half a window later still. Spanner is said to count that
 * from the present, and the emulator counts it from the query's start, so what suits both is tried
 * first. */
static sl_query_outcome confirm_with_later_end(sl_partition_state *progress, sl_time now) {
    sl_time longest = progress->position.time + progress->window + progress->window / 2;
    progress->least_end = progress->window == 0           ? SL_TIME_MAX
                          : progress->query_end < longest ? longest
                                                          : now + progress->window;
    return SL_OUTCOME_CONFIRM;
}

static sl_query_outcome judge_query_end(sl_partition_state *progress, sl_time now) {
    /* The next window starts at the position, so this takes nothing on trust. */
    if (progress->is_window && progress->moved)
        return SL_OUTCOME_SLID;
    return progress->query_end > now ? SL_OUTCOME_CUT_OFF : confirm_with_later_end(progress, now);
}

/* A dropped stream can end with OK between two child records, and a missed child is a key range
 * that nobody reads. No record says that it is the last, so two queries must agree on the children.
 */
sl_query_outcome sl_partition_state_query_ended(sl_partition_state *progress, sl_time now) {
    if (progress->is_drained)
        return SL_OUTCOME_DRAINED;
    if (progress->saw_end_record)
        return SL_OUTCOME_ENDED;
    size_t named = progress->children.count;
    if (named > progress->most_children) {
        progress->most_children = named;
        if (progress->is_root)
            return SL_OUTCOME_CONFIRM;
        /* Its records are all in, and a long wait may have put its last one past retention. */
        sl_position_reach(&progress->position, progress->end - SL_MICROSECOND);
        return confirm_with_later_end(progress, now);
    }
    if (progress->most_children > 0)
        return named == progress->most_children ? SL_OUTCOME_ENDED : SL_OUTCOME_CUT_OFF;
    return progress->is_root ? SL_OUTCOME_CUT_OFF : judge_query_end(progress, now);
}
