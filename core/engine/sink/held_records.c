#include "engine/sink/held_records.h"

enum { GROUP_BYTES = 64 << 10, KEPT_SCRATCH_BYTES = 1 << 20, IN_MEMORY = -1 };

/* A group's body is its records, and then the bytes that their extents are within. Those start with
 * the first id. */
struct sl_held_group {
    sl_time time;
    size_t body_size;
    off_t place; /* Of the body in the spill file, or IN_MEMORY. */
    uint32_t count, id_size;
    uint32_t
        transaction_count; /* Its own records, and the later ones of its run and transaction. */
    uint32_t next_size;    /* Of the run's next group, which follows the body; or 0. */
    sl_encoded body[];     /* If that is spilled, the first id is here in its place. */
};

static sl_bytes first_id(const sl_held_group *group) {
    return (sl_bytes){(const char *)(group->body + (group->place == IN_MEMORY ? group->count : 0)),
                      group->id_size};
}

static size_t size_of(const sl_held_group *group) {
    return sizeof *group + (group->place == IN_MEMORY ? group->body_size : group->id_size);
}

/* `first` and `second` follow the head. Owns: the caller. */
static sl_held_group *new_group(const sl_held_group *head, sl_bytes first, sl_bytes second) {
    sl_held_group *group = sl_realloc(NULL, sizeof *head + first.size + second.size);
    *group = *head;
    memcpy(mempcpy(group->body, first.data, first.size), second.data, second.size);
    return group;
}

static bool share_transaction(const sl_held_group *a, const sl_held_group *b) {
    return a->time == b->time && sl_bytes_equal(sl_change_id_transaction(first_id(a)),
                                                sl_change_id_transaction(first_id(b)));
}

static void free_entries(sl_held_entries *entries) {
    SL_FOR_EACH (entry, entries)
        free(entry->group);
    free(entries->items);
}

sl_held_records sl_held_records_make(sl_spill_setup spill) {
    return (sl_held_records){.spill = sl_spill_file_make(spill)};
}

void sl_held_records_free(sl_held_records *held) {
    free_entries(&held->heap);
    sl_spill_file_free(&held->spill);
    free(held->last_taken);
    free(held->scratch_records.items);
    sl_buffer_free(&held->scratch_bytes);
}

/* The heap -------------------------------------------------------------------------------------*/

static inline bool comes_before(sl_held_entry a, sl_held_entry b) {
    return a.time != b.time ? a.time < b.time
                            : sl_bytes_compare(first_id(a.group), first_id(b.group)) < 0;
}

static void push(sl_held_entries *heap, sl_held_group *group) {
    sl_held_entry entry = {group->time, group};
    (void)SL_PUSH(heap);
    size_t at = heap->count - 1;
    for (; at > 0 && comes_before(entry, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = entry;
}

static sl_held_group *pop(sl_held_entries *heap) {
    sl_held_entry *items = heap->items, least = items[0], last = items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && comes_before(items[child + 1], items[child]);
        if (!comes_before(items[child], last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return least.group;
}

/* The records of the first transaction, at and below this place in the heap. Its groups are the
 * least, so none is below another transaction's. */
static uint32_t count_first_transaction(const sl_held_entries *heap, size_t at) {
    if (at >= heap->count || heap->items[at].time != heap->items[0].time ||
        (at > 0 && !share_transaction(heap->items[0].group, heap->items[at].group)))
        return 0;
    return heap->items[at].group->transaction_count + count_first_transaction(heap, 2 * at + 1) +
           count_first_transaction(heap, 2 * at + 2);
}

/* Spilling -------------------------------------------------------------------------------------*/

/* Makes the group the first of *run, which is NULL if it is empty. */
static sl_status prepend(sl_held_records *held, const sl_held_group *group, sl_held_group **run,
                         sl_error *err) {
    sl_held_group head = *group;
    if (*run != NULL) {
        head.next_size = (uint32_t)size_of(*run);
        head.transaction_count += share_transaction(group, *run) ? (*run)->transaction_count : 0;
    }
    SL_TRY(sl_spill_file_put(&held->spill, (sl_bytes){(const char *)group->body, group->body_size},
                             (sl_bytes){(const char *)*run, head.next_size}, &head.place, err));
    held->spilled_bytes += group->body_size;
    free(*run);
    *run = new_group(&head, first_id(group), SL_LITERAL(""));
    return SL_OK;
}

/* Whichever transaction came last, the largest is the likely cause. */
static sl_status blame_largest(const sl_held_entries *sorted, sl_error *err) {
    const sl_held_group *largest = sorted->items[0].group, *previous = largest;
    size_t most_bytes = 0, bytes = 0;
    SL_FOR_EACH (entry, sorted) {
        bytes = (share_transaction(previous, entry->group) ? bytes : 0) + entry->group->body_size;
        previous = entry->group;
        if (bytes > most_bytes) {
            most_bytes = bytes;
            largest = entry->group;
        }
    }
    return sl_wrap(err,
                   "transaction %.*s, committed at %s, is never split, and has no room among the "
                   "changes that wait for commit order",
                   SL_SPAN(sl_change_id_transaction(first_id(largest))),
                   sl_time_format(largest->time).text);
}

static sl_status spill_all(sl_held_records *held, sl_error *err) {
    /* A heap that is filled in rising order stays in that order. */
    SL_AUTO(free_entries) sl_held_entries sorted = {0};
    sl_held_entries runs = {0};
    while (held->heap.count > 0) {
        sl_held_group *group = pop(&held->heap);
        push(group->place == IN_MEMORY ? &sorted : &runs, group);
    }
    free(held->heap.items);
    held->heap = runs;
    held->memory_bytes = 0;

    sl_held_group *run = NULL;
    sl_status status = SL_OK;
    for (size_t i = sorted.count; status == SL_OK && i-- > 0;)
        status = prepend(held, sorted.items[i].group, &run, err);
    if (run != NULL)
        push(&held->heap, run);
    return status == SL_OK ? SL_OK : blame_largest(&sorted, err);
}

/* Gives the body, and puts the run's next group in the heap. */
static sl_status read_back(sl_held_records *held, const sl_held_group *group, sl_encoded **body,
                           sl_error *err) {
    sl_buffer *block = &held->scratch_bytes;
    sl_buffer_reset(block, KEPT_SCRATCH_BYTES);
    SL_TRY(sl_spill_file_take(&held->spill, group->place, group->body_size + group->next_size,
                              block, err));
    held->spilled_bytes -= group->body_size;
    if (group->next_size > 0)
        push(&held->heap, memcpy(sl_realloc(NULL, group->next_size), block->data + group->body_size,
                                 group->next_size));
    *body = (void *)block->data;
    return SL_OK;
}

/* Adding and taking ----------------------------------------------------------------------------*/

static void add_group(sl_held_records *held, const sl_encoded_list *records, sl_bytes bytes) {
    sl_bytes list = {(const char *)records->items, records->count * sizeof *records->items};
    sl_held_group head = {.time = records->items[0].commit_time,
                          .body_size = list.size + bytes.size,
                          .place = IN_MEMORY,
                          .count = (uint32_t)records->count,
                          .id_size = (uint32_t)records->items[0].id.size,
                          .transaction_count = (uint32_t)records->count};
    push(&held->heap, new_group(&head, list, bytes));
    held->memory_bytes += size_of(&head);
}

sl_status sl_held_records_add(sl_held_records *held, const char *bytes, const sl_encoded *records,
                              size_t count, size_t memory_limit, sl_error *err) {
    for (size_t next = 0; next < count;) {
        held->scratch_records.count = 0;
        sl_buffer_reset(&held->scratch_bytes, KEPT_SCRATCH_BYTES);
        do
            *SL_PUSH(&held->scratch_records) =
                sl_encoded_copy(&records[next++], bytes, &held->scratch_bytes);
        while (next < count && held->scratch_bytes.size < GROUP_BYTES);
        add_group(held, &held->scratch_records, sl_buffer_bytes(&held->scratch_bytes));
        if (held->memory_bytes > memory_limit)
            SL_TRY(spill_all(held, err));
    }
    return SL_OK;
}

sl_status sl_held_records_take(sl_held_records *held, sl_taken_group *taken, sl_error *err) {
    if (held->next_place.index == held->next_place.count)
        held->next_place = (sl_transaction_place){0, count_first_transaction(&held->heap, 0)};
    free(held->last_taken);
    sl_held_group *group = held->last_taken = pop(&held->heap);
    sl_encoded *records = group->body;
    if (group->place == IN_MEMORY)
        held->memory_bytes -= size_of(group);
    else
        SL_TRY(read_back(held, group, &records, err));
    for (size_t i = 0; i < group->count; i++, held->next_place.index++)
        records[i].place = held->next_place;
    *taken = (sl_taken_group){records, group->count, (const char *)(records + group->count)};
    return SL_OK;
}
