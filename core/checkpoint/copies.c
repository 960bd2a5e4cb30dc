#include "checkpoint/copies.h"

const char *const sl_copy_kind_names[] = {"snapshot", "backfill", "repair"};
const char *const sl_copy_state_names[] = {"running", "done", "cancelled", "dropped"};

static void free_copy(sl_table_copy *copy) {
    free(copy->table);
    sl_key_order_free(&copy->order);
    sl_key_ranges_free(&copy->pending);
}

void sl_copies_forget(sl_copies *copies) {
    SL_FOR_EACH (copy, &copies->tables)
        free_copy(copy);
    copies->tables.count = 0;
    copies->consistent_at = 0;
}

void sl_copies_forget_if_over(sl_copies *copies) {
    if (copies->snapshot_time == 0 && !sl_copies_have_running(copies, false))
        sl_copies_forget(copies);
}

sl_copies sl_copies_clone(const sl_copies *copies) {
    sl_copies clone = {.request = copies->request,
                       .snapshot_time = copies->snapshot_time,
                       .consistent_at = copies->consistent_at,
                       .gate = copies->gate,
                       .held = sl_string_list_copy(&copies->held)};
    sl_copies_set_taken(&clone, &copies->taken);
    SL_FOR_EACH (copy, &copies->tables) {
        sl_table_copy *added = SL_PUSH(&clone.tables);
        *added = (sl_table_copy){sl_strdup(copy->table),
                                 copy->kind,
                                 copy->state,
                                 copy->rows,
                                 sl_key_order_make(copy->order.columns, copy->order.nan_is_last),
                                 .unsaved = true};
        /* They may be sealed, and so must not be compared. */
        SL_FOR_EACH (range, &copy->pending)
            *SL_PUSH(&added->pending) =
                sl_key_range_make(sl_buffer_bytes(&range->after), sl_buffer_bytes(&range->through));
    }
    return clone;
}

void sl_copies_free(sl_copies *copies) {
    sl_copies_forget(copies);
    free(copies->tables.items);
    sl_string_list_free(&copies->taken.names);
    sl_string_list_free(&copies->held);
    *copies = sl_copies_none();
}

/* Copies of tables -----------------------------------------------------------------------------*/

static int compare_with_copy(const void *table, const void *copy) {
    return strcmp(table, ((const sl_table_copy *)copy)->table);
}

sl_table_copy *sl_copies_find(const sl_copies *copies, const char *table) {
    return copies->tables.count > 0 ? bsearch(table, copies->tables.items, copies->tables.count,
                                              sizeof *copies->tables.items, compare_with_copy)
                                    : NULL;
}

sl_table_copy *sl_copies_add(sl_copies *copies, const char *table) {
    sl_table_copy *added = SL_PUSH(&copies->tables);
    for (; added > copies->tables.items && compare_with_copy(table, added - 1) < 0; added--)
        *added = added[-1];
    *added = (sl_table_copy){.table = sl_strdup(table)};
    return added;
}

void sl_copies_remove(sl_copies *copies, const sl_table_copy *copy) {
    size_t place = (size_t)(copy - copies->tables.items);
    sl_table_copy *at = &copies->tables.items[place];
    sl_taken_tables_forget(&copies->taken, at->table);
    free_copy(at);
    memmove(at, at + 1, (--copies->tables.count - place) * sizeof *at);
}

sl_table_copy *sl_copies_begin(sl_copies *copies, const sl_table_info *table, sl_copy_kind kind,
                               bool nan_is_last) {
    sl_copies_forget_if_over(copies);
    sl_table_copy *copy = sl_copies_find(copies, table->name);
    if (copy == NULL)
        copy = sl_copies_add(copies, table->name);
    sl_copies_end(copies, copy, SL_COPY_RUNNING);
    copy->kind = kind;
    copy->rows = 0;
    copy->order = sl_key_order_make(table->columns, nan_is_last);
    return copy;
}

void sl_copies_begin_whole(sl_copies *copies, const sl_table_info *table, sl_copy_kind kind,
                           bool nan_is_last) {
    sl_key_ranges_add(&sl_copies_begin(copies, table, kind, nan_is_last)->pending, SL_BOUND_FIRST,
                      SL_BOUND_LAST);
}

void sl_copies_end(sl_copies *copies, sl_table_copy *copy, sl_copy_state state) {
    sl_key_order_free(&copy->order);
    sl_key_ranges_free(&copy->pending);
    copy->state = state;
    copy->unsaved = true;
    if (state == SL_COPY_DROPPED) {
        sl_taken_tables_forget(&copies->taken, copy->table);
        copies->names_unsaved = true;
    }
}

static bool is_running(const sl_table_copy *copy, bool of_snapshot) {
    return copy->state == SL_COPY_RUNNING && (copy->kind == SL_COPY_SNAPSHOT) == of_snapshot;
}

const sl_table_copy *sl_copies_find_in_snapshot(const sl_copies *copies, const char *table) {
    const sl_table_copy *copy = sl_copies_find(copies, table);
    return copy != NULL && is_running(copy, true) ? copy : NULL;
}

size_t sl_copies_cancel(sl_copies *copies, bool of_snapshot) {
    size_t count = 0;
    SL_FOR_EACH (copy, &copies->tables) {
        if (!is_running(copy, of_snapshot))
            continue;
        sl_copies_end(copies, copy, SL_COPY_CANCELLED);
        count++;
    }
    copies->gate = SL_TIME_MAX;
    return count;
}

bool sl_copies_have_running(const sl_copies *copies, bool of_snapshot) {
    SL_FOR_EACH (copy, &copies->tables)
        if (is_running(copy, of_snapshot))
            return true;
    return false;
}

void sl_copies_start_empty(sl_copies *copies) {
    sl_copies empty = {.taken.are_known = true,
                       .request = copies->request,
                       .snapshot_time = copies->snapshot_time,
                       .gate = SL_TIME_MAX};
    sl_copies_free(copies);
    *copies = empty;
}

bool sl_copies_apply(sl_copies *copies, const sl_progress_events *events, size_t index) {
    const sl_progress_event *event = &events->all.items[index];
    sl_table_copy *copy =
        sl_copies_find(copies, sl_progress_events_token(events, event->partition));
    if (copy == NULL || copy->state != SL_COPY_RUNNING)
        return false;
    if (event->copied.has_no_table) {
        sl_copies_end(copies, copy, SL_COPY_DROPPED);
        return false;
    }
    sl_bytes bound = sl_progress_events_cursor(events, event);
    bool is_new = event->copied.has_row && sl_key_ranges_have(&copy->pending, bound);
    copy->rows += is_new;
    copy->unsaved = true;
    /* A chunk's next event covers all that this one does, so only the last of a run is cut out. */
    if (index + 1 < events->all.count && event[1].partition == event->partition)
        return is_new;
    sl_key_ranges_remove(&copy->pending, sl_progress_events_chunk_start(events, event), bound);
    copies->consistent_at = SL_MAX(copies->consistent_at, event->time);
    if (copy->pending.count == 0)
        sl_copies_end(copies, copy, SL_COPY_DONE);
    return is_new;
}

/* Taken tables ---------------------------------------------------------------------------------*/

static bool has_any_gone(const sl_taken_tables *taken, const sl_string_list *now) {
    SL_FOR_EACH (table, &taken->names)
        if (!sl_sorted_list_has(now, *table))
            return true;
    return false;
}

bool sl_taken_tables_equal(const sl_taken_tables *a, const sl_taken_tables *b) {
    return a->are_known == b->are_known && a->saw_every_table == b->saw_every_table &&
           a->names.count == b->names.count && !has_any_gone(a, &b->names);
}

void sl_taken_tables_review(sl_taken_tables *taken, sl_table_review review,
                            sl_string_list *lacking) {
    bool may_be_created =
        taken->saw_every_table && review.sees_every_table && !has_any_gone(taken, review.taken);
    SL_FOR_EACH (table, review.taken) {
        if (!taken->are_known || sl_sorted_list_has(&taken->names, *table))
            continue;
        if (!may_be_created ||
            (review.is_young != NULL && !review.is_young(review.context, *table)))
            sl_string_list_add(lacking, sl_text(*table));
    }
    sl_string_list_free(&taken->names);
    *taken = (sl_taken_tables){true, review.sees_every_table, sl_string_list_copy(review.taken)};
}

sl_taken_tables sl_taken_tables_copy(const sl_taken_tables *taken) {
    return (sl_taken_tables){taken->are_known, taken->saw_every_table,
                             sl_string_list_copy(&taken->names)};
}

void sl_copies_set_taken(sl_copies *copies, const sl_taken_tables *taken) {
    sl_string_list_free(&copies->taken.names);
    copies->taken = sl_taken_tables_copy(taken);
    copies->names_unsaved = true;
}

void sl_taken_tables_forget(sl_taken_tables *taken, const char *table) {
    size_t kept = 0;
    SL_FOR_EACH (name, &taken->names) {
        if (strcmp(*name, table) != 0)
            taken->names.items[kept++] = *name;
        else
            free(*name);
    }
    taken->names.count = kept;
    taken->saw_every_table = false;
}

/* Progress -------------------------------------------------------------------------------------*/

sl_copy_summary sl_copies_sum_up(const sl_copies *copies) {
    sl_copy_summary summary = {.tables = copies->tables.count};
    SL_FOR_EACH (copy, &copies->tables) {
        summary.kind = summary.running == 0 ? copy->kind : summary.kind;
        summary.running += copy->state == SL_COPY_RUNNING;
        summary.cancelled += copy->state == SL_COPY_CANCELLED;
        summary.dropped += copy->state == SL_COPY_DROPPED;
        summary.rows += copy->rows;
    }
    if (summary.running + summary.cancelled == 0)
        summary.consistent_at = copies->consistent_at;
    return summary;
}

sl_copy_summary sl_copy_summary_choose(sl_copy_summary a, sl_copy_summary b) {
    if (a.running != b.running)
        return a.running > b.running ? a : b;
    if (a.running > 0)
        return a.rows <= b.rows ? a : b;
    if ((a.cancelled > 0) != (b.cancelled > 0))
        return a.cancelled > 0 ? a : b;
    if (a.consistent_at != b.consistent_at)
        return a.consistent_at > b.consistent_at ? a : b;
    return a.tables >= b.tables ? a : b;
}

const char *sl_copy_summary_state(sl_copy_summary summary) {
    if (summary.tables == 0)
        return "none";
    return sl_copy_state_names[summary.running > 0     ? SL_COPY_RUNNING
                               : summary.cancelled > 0 ? SL_COPY_CANCELLED
                                                       : SL_COPY_DONE];
}
