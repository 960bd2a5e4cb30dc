#include "cli/verify/comparison.h"

#include "base/hash.h"
#include "base/map.h"

enum { BUCKET_BITS = 6, BUCKETS = 1 << BUCKET_BITS, MAX_LEVEL = 64 / BUCKET_BITS - 1 };

/* Of a set of rows, whatever their order. */
typedef struct digest {
    uint64_t count, sum;
} digest;

/* The source's rows, and then the sink's. */
typedef struct bucket {
    sl_spill spill;
    digest expected;
    uint64_t expected_bytes;
} bucket;

struct sl_comparison {
    size_t fold_bytes;
    unsigned level; /* How often its rows have been split, and so which bits choose a bucket. */
    bucket buckets[BUCKETS];
};

static uint64_t hash_key(uint32_t table, sl_bytes key) {
    return XXH3_64bits_withSeed(key.data, key.size, table);
}

/* An unknown cell spoils the sum, and so only has its bucket compared row by row. */
static void digest_add(digest *set, uint64_t key_hash, const uint64_t *cells, size_t count) {
    set->count++;
    set->sum += XXH3_64bits_withSeed(cells, count * sizeof *cells, key_hash);
}

sl_comparison *sl_comparison_new(size_t fold_bytes) {
    sl_comparison *self = sl_alloc(sizeof *self);
    self->fold_bytes = fold_bytes;
    return self;
}

void sl_comparison_free(sl_comparison **pointer) {
    for (size_t i = 0; *pointer != NULL && i < BUCKETS; i++)
        sl_spill_free(&(*pointer)->buckets[i].spill);
    free(*pointer);
    *pointer = NULL;
}

sl_status sl_comparison_add(sl_comparison *self, const sl_hashed_row *row, sl_error *err) {
    uint64_t key_hash = hash_key(row->table, row->key);
    bucket *chosen = &self->buckets[(key_hash >> self->level * BUCKET_BITS) % BUCKETS];
    SL_TRY(sl_spill_add(&chosen->spill, row, err));
    if (row->kind == SL_ROW_EXPECTED) {
        digest_add(&chosen->expected, key_hash, row->cells, row->cell_count);
        SL_ASSERT(chosen->expected.count == chosen->spill.rows);
        chosen->expected_bytes = chosen->spill.bytes;
    }
    return SL_OK;
}

/* Folding --------------------------------------------------------------------------------------*/

/* What one key's changes have folded to. */
typedef struct key_state {
    sl_time time;       /* Of its latest change. */
    sl_time reset_time; /* Of its latest change that was not a part. */
    uint32_t compacted_log, cell_count;
    uint32_t later_log; /* The compacted log that ends with an SL_ROW_LATER, or 0. */
    bool exists, is_foreign, is_expected;
    /* The cells, and then the time of each. NULL until a change with cells has come. */
    uint64_t *cells;
    uint32_t key_size;
    uint32_t table; /* With the key, which follows at once, this is its name in the map. */
    char key[];
} key_state;

typedef struct fold {
    SL_VECTOR(key_state *) states;
    sl_map by_name;
    sl_buffer name;
    size_t bytes;
} fold;

static void fold_free(fold *self) {
    SL_FOR_EACH (state, &self->states) {
        free((*state)->cells);
        free(*state);
    }
    free(self->states.items);
    sl_map_free(&self->by_name);
    sl_buffer_free(&self->name);
    *self = (fold){0};
}

static sl_bytes key_of(const key_state *state) {
    return (sl_bytes){state->key, state->key_size};
}

static key_state *find_state(fold *self, const sl_hashed_row *row) {
    self->name.size = 0;
    sl_buffer_add(&self->name, (sl_bytes){(const char *)&row->table, sizeof row->table});
    sl_buffer_add(&self->name, row->key);
    return sl_map_get(&self->by_name, sl_buffer_bytes(&self->name));
}

static key_state *find_or_add_state(fold *self, const sl_hashed_row *row) {
    key_state *state = find_state(self, row);
    if (state != NULL)
        return state;
    state = *SL_PUSH(&self->states) = sl_alloc(sizeof *state + row->key.size);
    state->key_size = (uint32_t)row->key.size;
    char *name = (char *)state + offsetof(key_state, table);
    memcpy(name, self->name.data, self->name.size);
    sl_map_add(&self->by_name, (sl_bytes){name, self->name.size}, state);
    self->bytes += sizeof *state + row->key.size + 4 * sizeof(sl_map_slot);
    return state;
}

static sl_time *cell_times(const key_state *state) {
    return (sl_time *)(state->cells + state->cell_count);
}

/* Forgets the cells that were written up to that time. */
static void reset(key_state *state, sl_time time) {
    for (size_t i = 0; i < state->cell_count; i++)
        if (cell_times(state)[i] <= time) {
            state->cells[i] = SL_HASH_UNKNOWN;
            cell_times(state)[i] = 0;
        }
}

static void add_cells(fold *self, key_state *state, uint32_t count) {
    size_t size = count * (sizeof *state->cells + sizeof(sl_time));
    state->cells = sl_alloc(size);
    state->cell_count = count;
    self->bytes += size;
    reset(state, 0);
}

static void apply(fold *self, const sl_hashed_row *row) {
    key_state *state = find_or_add_state(self, row);
    if (row->kind == SL_ROW_LATER) {
        state->later_log = row->compacted_log;
        return;
    }
    if (row->compacted_log == state->later_log)
        state->later_log = 0;
    if (row->compacted_log != 0 && row->compacted_log == state->compacted_log) {
        reset(state, SL_TIME_MAX);
        state->time = state->reset_time = 0;
    }
    if (row->time < state->reset_time)
        return;
    if (row->time >= state->time) {
        state->time = row->time;
        state->exists = row->kind != SL_ROW_DELETED;
        state->compacted_log = row->compacted_log;
        state->is_foreign = row->is_foreign;
    }
    if (row->kind != SL_ROW_PART)
        reset(state, state->reset_time = row->time);
    if (state->cells == NULL && row->kind != SL_ROW_DELETED)
        add_cells(self, state, row->cell_count);
    for (size_t i = 0; i < row->cell_count; i++)
        if (row->cells[i] != SL_HASH_UNKNOWN && row->time >= cell_times(state)[i]) {
            state->cells[i] = row->cells[i];
            cell_times(state)[i] = row->time;
        }
}

static bool has_digest(const fold *self, digest expected) {
    digest found = {0};
    for (size_t i = 0; i < self->states.count; i++) {
        const key_state *state = self->states.items[i];
        if (state->exists)
            digest_add(&found, hash_key(state->table, key_of(state)), state->cells,
                       state->cell_count);
    }
    return found.count == expected.count && found.sum == expected.sum;
}

/* Buckets --------------------------------------------------------------------------------------*/

static sl_status compare_row(key_state *state, const sl_hashed_row *row,
                             const sl_difference_visitor *visitor, sl_error *err) {
    sl_difference difference = {SL_MISSING, row->table, row->key,
                                .has_later = state != NULL && state->later_log != 0};
    if (state == NULL || !state->exists)
        return visitor->difference(visitor->context, &difference, err);
    state->is_expected = true;
    difference.kind = SL_UNEQUAL;
    difference.expected = row->cells;
    difference.found = state->cells;
    for (size_t i = 0; i < row->cell_count; i++)
        if (!sl_cells_agree(row->cells[i], state->cells[i]))
            return visitor->difference(visitor->context, &difference, err);
    return SL_OK;
}

static sl_status compare_rows(bucket *chosen, fold *folded, const sl_difference_visitor *visitor,
                              sl_error *err) {
    SL_TRY(sl_spill_seek(&chosen->spill, 0, err));
    for (uint64_t i = 0; i < chosen->expected.count; i++) {
        sl_hashed_row row;
        SL_TRY(sl_spill_read(&chosen->spill, &row, err));
        SL_TRY(compare_row(find_state(folded, &row), &row, visitor, err));
    }
    for (size_t i = 0; i < folded->states.count; i++) {
        const key_state *state = folded->states.items[i];
        sl_difference extra = {SL_EXTRA, state->table, key_of(state),
                               .has_later = state->later_log != 0, .is_foreign = state->is_foreign};
        if (state->exists && !state->is_expected)
            SL_TRY(visitor->difference(visitor->context, &extra, err));
    }
    return SL_OK;
}

static sl_status split(const sl_comparison *parent, bucket *chosen,
                       const sl_difference_visitor *visitor, sl_error *err) {
    SL_AUTO(sl_comparison_free) sl_comparison *child = sl_comparison_new(parent->fold_bytes);
    child->level = parent->level + 1;
    SL_TRY(sl_spill_seek(&chosen->spill, 0, err));
    for (uint64_t i = 0; i < chosen->spill.rows; i++) {
        sl_hashed_row row;
        SL_TRY(sl_spill_read(&chosen->spill, &row, err));
        SL_TRY(sl_comparison_add(child, &row, err));
    }
    sl_spill_free(&chosen->spill);
    return sl_comparison_finish(child, visitor, err);
}

static sl_status compare_bucket(const sl_comparison *self, bucket *chosen,
                                const sl_difference_visitor *visitor, sl_error *err) {
    SL_AUTO(fold_free) fold folded = {0};
    SL_TRY(sl_spill_seek(&chosen->spill, chosen->expected_bytes, err));
    for (uint64_t i = chosen->expected.count; i < chosen->spill.rows; i++) {
        sl_hashed_row row;
        SL_TRY(sl_spill_read(&chosen->spill, &row, err));
        apply(&folded, &row);
        if (folded.bytes > self->fold_bytes && folded.states.count > 1 && self->level < MAX_LEVEL) {
            fold_free(&folded);
            return split(self, chosen, visitor, err);
        }
    }
    return has_digest(&folded, chosen->expected) ? SL_OK
                                                 : compare_rows(chosen, &folded, visitor, err);
}

sl_status sl_comparison_finish(sl_comparison *self, const sl_difference_visitor *visitor,
                               sl_error *err) {
    for (int i = 0; i < BUCKETS; i++) {
        if (self->level == 0)
            visitor->progress(visitor->context, 100 * i / BUCKETS);
        SL_TRY(compare_bucket(self, &self->buckets[i], visitor, err));
        sl_spill_free(&self->buckets[i].spill);
    }
    return SL_OK;
}
