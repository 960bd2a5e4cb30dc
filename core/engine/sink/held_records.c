#include "engine/sink/held_records.h"

enum { GROUP_BYTES = 64 << 10, KEPT_SCRATCH_BYTES = 1 << 20, IN_MEMORY = -1 };

/* A group's body is its records, and then the bytes that their extents are within. Those start with
 * the first id. */
struct sl_held_group {
    size_t body_size;
    off_t place; /* Of the body in the spill file, or IN_MEMORY. */
    uint32_t count, id_size;
    sl_encoded body[]; /* If that is spilled, the first id is here in its place. */
};

static sl_bytes first_id(const sl_held_group *group) {
    return (sl_bytes){(const char *)(group->body + (group->place == IN_MEMORY ? group->count : 0)),
                      group->id_size};
}

static size_t footprint(const sl_held_group *group) {
    return sizeof(sl_held_entry) + sizeof *group +
           (group->place == IN_MEMORY ? group->body_size : group->id_size);
}

sl_held_records sl_held_records_make(const char *spill_directory) {
    return (sl_held_records){.spill = sl_spill_file_make(spill_directory)};
}

void sl_held_records_free(sl_held_records *held) {
    SL_FOR_EACH (entry, &held->heap)
        free(entry->group);
    free(held->heap.items);
    for (size_t i = held->next_group; i < held->transaction.count; i++)
        free(held->transaction.items[i].group);
    free(held->transaction.items);
    free(held->last_taken);
    sl_spill_file_free(&held->spill);
    free(held->scratch_records.items);
    sl_buffer_free(&held->scratch_bytes);
}

/* The heap -------------------------------------------------------------------------------------*/

static inline bool comes_before(sl_held_entry a, sl_held_entry b) {
    return a.time != b.time ? a.time < b.time
                            : sl_bytes_compare(first_id(a.group), first_id(b.group)) < 0;
}

static void push(sl_held_records *held, sl_held_entry entry) {
    (void)SL_PUSH(&held->heap);
    sl_held_entry *items = held->heap.items;
    size_t at = held->heap.count - 1;
    for (; at > 0 && comes_before(entry, items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = entry;
}

static sl_held_entry pop(sl_held_records *held) {
    sl_held_entry *items = held->heap.items, least = items[0], last = items[--held->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < held->heap.count; at = child) {
        child += child + 1 < held->heap.count && comes_before(items[child + 1], items[child]);
        if (!comes_before(items[child], last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return least;
}

/* Adding ---------------------------------------------------------------------------------------*/

/* Makes a group of what the scratch holds. */
static sl_status add_group(sl_held_records *held, bool spills, sl_error *err) {
    const sl_encoded_list *records = &held->scratch_records;
    sl_bytes list = {(const char *)records->items, records->count * sizeof *records->items},
             bytes = sl_buffer_bytes(&held->scratch_bytes);
    sl_held_group head = {.body_size = list.size + bytes.size,
                          .place = IN_MEMORY,
                          .count = (uint32_t)records->count,
                          .id_size = (uint32_t)records->items[0].id.size};
    if (spills) {
        SL_TRY(sl_spill_file_put(&held->spill, list, bytes, &head.place, err));
        list.size = 0;
        bytes.size = head.id_size;
    }
    sl_held_group *group = sl_realloc(NULL, sizeof head + list.size + bytes.size);
    *group = head;
    memcpy(mempcpy(group->body, list.data, list.size), bytes.data, bytes.size);
    held->bytes += footprint(group);
    push(held, (sl_held_entry){records->items[0].commit_time, group});
    return SL_OK;
}

sl_status sl_held_records_add(sl_held_records *held, const char *bytes, const sl_encoded *records,
                              size_t count, size_t memory_limit, sl_error *err) {
    for (size_t next = 0; next < count;) {
        held->scratch_records.count = 0;
        sl_buffer_reset(&held->scratch_bytes, KEPT_SCRATCH_BYTES);
        while (next < count && held->scratch_bytes.size < GROUP_BYTES)
            *SL_PUSH(&held->scratch_records) =
                sl_encoded_copy(&records[next++], bytes, &held->scratch_bytes);
        SL_TRY(add_group(held, held->bytes + held->scratch_bytes.size > memory_limit, err));
    }
    return SL_OK;
}

/* Taking ---------------------------------------------------------------------------------------*/

sl_time sl_held_records_first_time(const sl_held_records *held) {
    if (held->next_group < held->transaction.count)
        return held->transaction.items[0].time;
    return held->heap.count > 0 ? held->heap.items[0].time : SL_TIME_MAX;
}

static bool share_transaction(sl_held_entry a, sl_held_entry b) {
    return a.time == b.time && sl_bytes_equal(sl_change_id_transaction(first_id(a.group)),
                                              sl_change_id_transaction(first_id(b.group)));
}

/* Its records are counted before the first is taken. */
static void begin_transaction(sl_held_records *held) {
    held->transaction.count = held->next_group = 0;
    held->next_place = (sl_transaction_place){0};
    do {
        sl_held_entry entry = *SL_PUSH(&held->transaction) = pop(held);
        held->next_place.count += entry.group->count;
    } while (held->heap.count > 0 &&
             share_transaction(held->transaction.items[0], held->heap.items[0]));
}

sl_status sl_held_records_take(sl_held_records *held, sl_taken_group *taken, sl_error *err) {
    if (held->next_group == held->transaction.count)
        begin_transaction(held);
    free(held->last_taken);
    sl_held_group *group = held->last_taken = held->transaction.items[held->next_group++].group;
    held->bytes -= footprint(group);

    sl_encoded *records = group->body;
    if (group->place != IN_MEMORY) {
        sl_buffer_reset(&held->scratch_bytes, KEPT_SCRATCH_BYTES);
        SL_TRY(sl_spill_file_take(&held->spill, group->place, group->body_size,
                                  &held->scratch_bytes, err));
        records = (void *)held->scratch_bytes.data;
    }
    for (size_t i = 0; i < group->count; i++, held->next_place.index++)
        records[i].place = held->next_place;
    *taken = (sl_taken_group){records, group->count, (const char *)(records + group->count)};
    return SL_OK;
}
