#include "history/partitions.h"

#include "base/timestamp.h"

#include <stdio.h>
#include <stdlib.h>

#define KEY_SPACE (UINT64_C(1) << 40)

/* Like Spanner's, tokens are long and start alike. Each ends with its partition's number. */
static const char token_prefix[] = "AUKmAm";
enum { TOKEN_NUMBER_DIGITS = 10, TOKEN_NUMBER_AT = TOKEN_SIZE - TOKEN_NUMBER_DIGITS };

static void make_token(sim_partition *partition, uint64_t seed) {
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    sim_random random = {random_hash(seed, partition->number)};
    memcpy(partition->token, token_prefix, sizeof token_prefix);
    for (size_t i = strlen(token_prefix); i < TOKEN_NUMBER_AT; i++)
        partition->token[i] = alphabet[random_below(&random, 64)];
    snprintf(partition->token + TOKEN_NUMBER_AT, TOKEN_NUMBER_DIGITS + 1, "%010u",
             partition->number);
}

static sim_partition *add_partition(sim_partitions *partitions, int64_t start_us) {
    if (partitions->count == partitions->capacity) {
        partitions->capacity = 2 * partitions->capacity + 16;
        partitions->all =
            reallocate(partitions->all, partitions->capacity, sizeof *partitions->all);
    }
    sim_partition *partition = allocate(1, sizeof *partition);
    *partition = (sim_partition){
        .number = (uint32_t)partitions->count, .start_us = start_us, .end_us = NEVER};
    make_token(partition, partitions->seed);
    partitions->all[partitions->count++] = partition;
    return partition;
}

static void give_range(sim_partitions *partitions, sim_partition *partition, uint64_t first_key,
                       uint64_t end_key) {
    partition->first_key = first_key;
    partition->end_key = end_key;
    partition->range_number = partitions->range_count++;
}

static void notify_observers(const sim_partition *partition) {
    for (sim_observer *observer = LIST_FIRST(&partition->observers); observer != NULL;
         observer = LIST_NEXT(observer, link))
        observer->notify(observer->context);
}

static void add_event(sim_partition *partition, sim_event event) {
    event.changes_before = partition->change_count;
    partition->events = array_make_room(partition->events, partition->event_count, sizeof event);
    partition->events[partition->event_count++] = event;
    notify_observers(partition);
}

/* The number of live partitions wanders between half and twice the initial number. */
static size_t most_live(const sim_partitions *partitions) {
    return 2 * partitions->initial_count + 1;
}

static size_t fewest_live(const sim_partitions *partitions) {
    return (partitions->initial_count + 1) / 2;
}

static uint64_t initial_boundary(const sim_partitions *partitions, size_t index) {
    return KEY_SPACE * index / partitions->initial_count;
}

void partitions_init(sim_partitions *partitions, const sim_options *options, int64_t start_us) {
    uint64_t seed = (uint64_t)options->seed;
    size_t count = (size_t)options->partitions;
    *partitions = (sim_partitions){.seed = seed,
                                   .initial_count = count,
                                   .busy_count = (size_t)options->busy_partitions,
                                   .rows_per_key = (uint32_t)options->rows_per_record,
                                   .skew = options->skew,
                                   .backlog_rows = (uint64_t)options->backlog,
                                   .live_count = count,
                                   .is_mutable = is_mutable(options),
                                   .random = {~seed}};
    if (options->skew != SKEW_NONE && partitions->busy_count == 0)
        partitions->busy_count = count;
    partitions->live = allocate(most_live(partitions), sizeof *partitions->live);
    for (size_t i = 0; i < count; i++) {
        sim_partition *first = partitions->live[i] = add_partition(partitions, start_us);
        give_range(partitions, first, initial_boundary(partitions, i),
                   initial_boundary(partitions, i + 1));
        if (partitions->is_mutable) /* A move-in from nowhere, as Google's emulator has it. */
            add_event(first, (sim_event){.at_us = start_us});
    }
}

void partitions_free(sim_partitions *partitions) {
    for (size_t i = 0; i < partitions->count; i++) {
        free(partitions->all[i]->changes);
        free(partitions->all[i]->events);
        free(partitions->all[i]);
    }
    free(partitions->all);
    free(partitions->live);
}

sim_partition *partitions_find(const sim_partitions *partitions, sim_slice token) {
    int64_t number = 0;
    if (token.size != TOKEN_SIZE ||
        !slice_to_integer((sim_slice){token.data + TOKEN_NUMBER_AT, TOKEN_NUMBER_DIGITS},
                          &number) ||
        (uint64_t)number >= partitions->count)
        return NULL;
    return slice_equals(token, partitions->all[number]->token) ? partitions->all[number] : NULL;
}

/* One from each equal run of partitions. Were they adjacent or at a fixed stride, a reader could
 * well put them all on one connection. */
static size_t busy_index(const sim_partitions *partitions, size_t run) {
    size_t first = run * partitions->initial_count / partitions->busy_count;
    size_t end = (run + 1) * partitions->initial_count / partitions->busy_count;
    return first + random_hash(partitions->seed, run) % (end - first);
}

/* Ranks 0, 1 to 2, 3 to 6 and so on are groups, and each group is drawn equally often. */
static uint64_t draw_rank(uint64_t bits, size_t count) {
    uint64_t group_count = 1;
    while (count >> group_count != 0)
        group_count++;
    uint64_t group_size = UINT64_C(1) << bits % group_count;
    return group_size - 1 + random_hash(bits, 0) % group_size;
}

/* Which of the busy partitions holds a row. A skew goes by ranks, which a large prime scatters so
 * that a reader gains nothing from the order in which partitions are announced. */
static size_t busy_run(const sim_partitions *partitions, uint64_t row, uint64_t bits) {
    const uint64_t prime = 2654435761;
    size_t count = partitions->busy_count;
    if (partitions->skew == SKEW_RATES)
        return (draw_rank(bits, count) + 1) * prime % count;
    if (partitions->skew == SKEW_STRETCHES && row < partitions->backlog_rows)
        return (row * count / partitions->backlog_rows + 1) * prime % count;
    return bits % count;
}

static uint64_t key_of(const sim_partitions *partitions, const sim_change *change) {
    uint64_t group = change->row / partitions->rows_per_key;
    uint64_t hash = random_hash(change->table, group);
    if (partitions->busy_count == 0)
        return hash % KEY_SPACE;
    size_t run = busy_run(partitions, group * partitions->rows_per_key, hash / KEY_SPACE);
    size_t index = busy_index(partitions, run);
    uint64_t first_key = initial_boundary(partitions, index);
    return first_key + hash % (initial_boundary(partitions, index + 1) - first_key);
}

static size_t owner_index(const sim_partitions *partitions, const sim_change *change) {
    uint64_t key = key_of(partitions, change);
    size_t low = 0;
    for (size_t high = partitions->live_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (partitions->live[middle]->end_key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

sim_partition *partitions_owner(const sim_partitions *partitions, const sim_change *change) {
    return partitions->live[owner_index(partitions, change)];
}

static void link_children(sim_partition **parents, size_t parent_count, sim_partition **children,
                          size_t child_count, int64_t at_us) {
    for (size_t p = 0; p < parent_count; p++) {
        for (size_t c = 0; c < child_count; c++) {
            children[c]->parents[children[c]->parent_count++] = parents[p];
            parents[p]->children[parents[p]->child_count++] = children[c];
        }
        parents[p]->end_us = at_us;
        notify_observers(parents[p]);
    }
}

/* A range's next owner: a new partition, one of its present owners, or the idle one. */
static sim_partition *choose_heir(sim_partitions *partitions, sim_partition *willing,
                                  int64_t at_us) {
    if (!partitions->is_mutable || random_one_in(&partitions->random, 3))
        return add_partition(partitions, at_us);
    sim_partition *heir = willing != NULL ? willing : partitions->idle;
    if (heir == partitions->idle)
        partitions->idle = NULL;
    return heir != NULL ? heir : add_partition(partitions, at_us);
}

/* Copies all but `self`. */
static void list_others(sim_partition **others, sim_partition **all, size_t count,
                        const sim_partition *self) {
    for (size_t i = 0; i < count; i++)
        if (all[i] != self)
            *others++ = all[i];
}

/* Each owner gives keys to each heir. `keeper`, which may be NULL, is both. */
static void record_moves(sim_partitions *partitions, sim_partition **owners, size_t owner_count,
                         sim_partition **heirs, size_t heir_count, const sim_partition *keeper,
                         int64_t at_us) {
    for (size_t o = 0; o < owner_count; o++) {
        for (size_t h = 0; h < heir_count; h++)
            if (heirs[h]->event_count == 0 && (o == 0 || random_one_in(&partitions->random, 2)))
                add_event(owners[o], (sim_event){.at_us = at_us, .announced = heirs[h]});
        sim_event out = {.at_us = at_us};
        list_others(out.destinations, heirs, heir_count, owners[o]);
        if (out.destinations[0] != NULL)
            add_event(owners[o], out);
        if (owners[o] == keeper)
            continue;
        if (partitions->idle == NULL && random_one_in(&partitions->random, 2))
            partitions->idle = owners[o];
        else
            owners[o]->end_us = at_us;
    }
    for (size_t h = 0; h < heir_count; h++) {
        sim_event in = {.at_us = at_us};
        list_others(in.sources, owners, owner_count, heirs[h]);
        if (in.sources[0] != NULL)
            add_event(heirs[h], in);
    }
}

/* Replaces neighbouring ranges with ones that share their keys equally. */
static void replace(sim_partitions *partitions, size_t index, size_t parent_count,
                    size_t child_count, int64_t at_us) {
    sim_partition **parents = partitions->live + index;
    uint64_t first_key = parents[0]->first_key;
    uint64_t width = parents[parent_count - 1]->end_key - first_key;
    sim_partition *children[2];
    for (size_t c = 0; c < child_count; c++) {
        children[c] = choose_heir(partitions,
                                  c == 0 && parent_count != child_count ? parents[0] : NULL, at_us);
        give_range(partitions, children[c], first_key + width * c / child_count,
                   first_key + width * (c + 1) / child_count);
    }
    if (partitions->is_mutable)
        record_moves(partitions, parents, parent_count, children, child_count, children[0], at_us);
    else
        link_children(parents, parent_count, children, child_count, at_us);
    memmove(parents + child_count, parents + parent_count,
            (partitions->live_count - index - parent_count) * sizeof *parents);
    memcpy(parents, children, child_count * sizeof *parents);
    partitions->live_count = partitions->live_count + child_count - parent_count;
}

/* Two partitions trade ranges, and each says so in one record. */
static void swap(sim_partitions *partitions, size_t index, int64_t at_us) {
    size_t distance = 1 + random_below(&partitions->random, (uint32_t)partitions->live_count - 1);
    sim_partition **here = &partitions->live[index];
    sim_partition **there = &partitions->live[(index + distance) % partitions->live_count];
    sim_partition *a = *here;
    sim_partition *b = *there;
    uint64_t first_key = a->first_key;
    uint64_t end_key = a->end_key;
    a->first_key = b->first_key;
    a->end_key = b->end_key;
    a->range_number = b->range_number;
    give_range(partitions, b, first_key, end_key);
    *here = b;
    *there = a;
    add_event(a, (sim_event){.at_us = at_us, .sources = {b}, .destinations = {b}});
    add_event(b, (sim_event){.at_us = at_us, .sources = {a}, .destinations = {a}});
}

static void succeed(sim_partitions *partitions, size_t index, int64_t at_us) {
    if (partitions->is_mutable && partitions->live_count > 1 &&
        !random_one_in(&partitions->random, 4))
        swap(partitions, index, at_us);
    else
        replace(partitions, index, 1, 1, at_us);
}

void partitions_reshape(sim_partitions *partitions, const sim_change *change, sim_random *random,
                        int64_t at_us) {
    size_t index = owner_index(partitions, change);
    const sim_partition *owner = partitions->live[index];
    bool can_split =
        partitions->live_count < most_live(partitions) && owner->end_key - owner->first_key > 1;
    bool can_merge = partitions->live_count > fewest_live(partitions);
    if (random_one_in(random, 6) || (!can_split && !can_merge))
        succeed(partitions, index, at_us);
    else if (can_split && (!can_merge || random_one_in(random, 2)))
        replace(partitions, index, 1, 2, at_us);
    else
        replace(partitions, index + 1 < partitions->live_count ? index : index - 1, 2, 1, at_us);
}

void partition_append(sim_partition *partition, const sim_change *change) {
    if (partition->change_count == partition->change_capacity) {
        partition->change_capacity += partition->change_capacity / 2 + 8;
        partition->changes =
            reallocate(partition->changes, partition->change_capacity, sizeof *change);
    }
    partition->changes[partition->change_count++] = *change;
    notify_observers(partition);
}

size_t partition_seek(const sim_partition *partition, int64_t time_us) {
    size_t low = 0;
    for (size_t high = partition->change_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (partition->changes[middle].commit_us < time_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
