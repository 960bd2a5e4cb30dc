#include "model/position.h"

/* Up to this size a set is kept for the next commit time, so the usual record allocates nothing. */
enum { FIRST_CAPACITY = 2, KEPT_CAPACITY = 32 };

/* Of the hash table: a place in `passed` plus one, or 0 if it is free. */
typedef uint32_t slot;
enum { SLOTS_PER_IDENTITY = 2 };

static bool is_none(sl_identity identity) {
    return identity.low == 0 && identity.high == 0;
}

static size_t block_bytes(size_t capacity) {
    return capacity * (sizeof(sl_identity) + SLOTS_PER_IDENTITY * sizeof(slot));
}

static slot *slots_of(const sl_position *position) {
    return (slot *)(position->passed + position->capacity);
}

/* The identity's slot, or the free one where it belongs. */
static inline slot *probe(const sl_position *position, sl_identity identity) {
    for (size_t i = identity.high;; i++) {
        slot *found = &slots_of(position)[i & (position->capacity * SLOTS_PER_IDENTITY - 1)];
        if (*found == 0 || (position->passed[*found - 1].low == identity.low &&
                            position->passed[*found - 1].high == identity.high))
            return found;
    }
}

static inline void append(sl_position *position, sl_identity identity) {
    *probe(position, identity) = (slot)position->count + 1;
    position->passed[position->count++] = identity;
}

static void grow(sl_position *position) {
    sl_position old = *position;
    position->capacity = SL_MAX(old.capacity * 2, FIRST_CAPACITY);
    SL_ASSERT(position->capacity <= UINT32_MAX);
    position->passed = sl_alloc(block_bytes(position->capacity));
    position->count = 0;
    for (size_t i = 0; i < old.count; i++)
        append(position, old.passed[i]);
    free(old.passed);
}

static bool has(const sl_position *position, sl_identity identity) {
    return position->count > 0 && *probe(position, identity) != 0;
}

static void forget_passed(sl_position *position) {
    if (position->capacity > KEPT_CAPACITY) {
        free(position->passed);
        position->passed = NULL;
        position->capacity = 0;
    } else if (position->count > 0) {
        memset(slots_of(position), 0, position->capacity * SLOTS_PER_IDENTITY * sizeof(slot));
    }
    position->count = 0;
}

bool sl_position_add(sl_position *position, sl_identity identity) {
    SL_ASSERT(!is_none(identity));
    if (has(position, identity))
        return false;
    if (position->count == position->capacity)
        grow(position);
    append(position, identity);
    return true;
}

bool sl_position_reach(sl_position *position, sl_time time) {
    if (time <= position->time)
        return false;
    forget_passed(position);
    position->time = time;
    return true;
}

bool sl_position_covers(const sl_position *position, sl_time time, sl_identity identity) {
    return time < position->time || (time == position->time && has(position, identity));
}

bool sl_position_pass(sl_position *position, sl_time time, sl_identity identity) {
    sl_position_reach(position, time);
    return time == position->time && sl_position_add(position, identity);
}

bool sl_position_pass_row(sl_position *position, sl_bytes cursor, sl_identity identity) {
    int order = sl_bytes_compare(cursor, sl_buffer_bytes(&position->cursor));
    if (order > 0) {
        forget_passed(position);
        position->cursor.size = 0;
        sl_buffer_add(&position->cursor, cursor);
    }
    return order >= 0 && (is_none(identity) ? order > 0 : sl_position_add(position, identity));
}

static int compare(const sl_position *a, const sl_position *b) {
    if (sl_position_is_scan(a))
        return sl_bytes_compare(sl_buffer_bytes(&a->cursor), sl_buffer_bytes(&b->cursor));
    return (a->time > b->time) - (a->time < b->time);
}

void sl_position_meet(sl_position *position, const sl_position *other) {
    int order = compare(position, other);
    const sl_position *earlier = order > 0 ? other : position;
    sl_position both = {.time = SL_MIN(position->time, other->time)};
    sl_buffer_add(&both.cursor, sl_buffer_bytes(&earlier->cursor));
    for (size_t i = 0; i < earlier->count; i++)
        if (order != 0 || has(other, earlier->passed[i]))
            sl_position_add(&both, earlier->passed[i]);
    sl_position_free(position);
    *position = both;
}

void sl_position_join(sl_position *position, const sl_position *other) {
    int order = compare(position, other);
    sl_time time = SL_MAX(position->time, other->time);
    if (order < 0) {
        sl_position_free(position);
        *position = sl_position_copy(other);
    }
    for (size_t i = 0; order == 0 && i < other->count; i++)
        sl_position_add(position, other->passed[i]);
    position->time = time;
}

sl_position sl_position_copy(const sl_position *position) {
    sl_position copy = *position;
    copy.cursor = (sl_buffer){0};
    sl_buffer_add(&copy.cursor, sl_buffer_bytes(&position->cursor));
    if (copy.capacity > 0) {
        size_t bytes = block_bytes(copy.capacity);
        copy.passed = memcpy(sl_alloc(bytes), position->passed, bytes);
    }
    return copy;
}

void sl_position_free(sl_position *position) {
    free(position->passed);
    sl_buffer_free(&position->cursor);
    *position = (sl_position){.time = position->time};
}
