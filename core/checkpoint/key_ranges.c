#include "checkpoint/key_ranges.h"

static int compare(const sl_buffer *ours, sl_bytes theirs) {
    return sl_bytes_compare(sl_buffer_bytes(ours), theirs);
}

/* The place of the first range that does not end before the bound. */
static size_t place_of(const sl_key_ranges *ranges, sl_bytes bound) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(&ranges->items[middle].through, bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void set(sl_buffer *bound, sl_bytes value) {
    bound->size = 0;
    sl_buffer_add(bound, value);
}

static void insert(sl_key_ranges *ranges, size_t place, sl_key_range range) {
    (void)SL_PUSH(ranges);
    sl_key_range *at = &ranges->items[place];
    memmove(at + 1, at, (ranges->count - 1 - place) * sizeof *at);
    *at = range;
}

static sl_key_range take(sl_key_ranges *ranges, size_t place) {
    sl_key_range *at = &ranges->items[place], taken = *at;
    memmove(at, at + 1, (--ranges->count - place) * sizeof *at);
    return taken;
}

static void erase(sl_key_ranges *ranges, size_t place) {
    sl_key_range taken = take(ranges, place);
    sl_key_range_free(&taken);
}

bool sl_key_ranges_are_sound(const sl_key_ranges *ranges) {
    SL_FOR_EACH (range, ranges)
        if (sl_key_range_is_empty(range) ||
            (range > ranges->items &&
             compare(&range[-1].through, sl_buffer_bytes(&range->after)) >= 0))
            return false;
    return true;
}

bool sl_key_ranges_have(const sl_key_ranges *ranges, sl_bytes bound) {
    size_t place = place_of(ranges, bound);
    return place < ranges->count && compare(&ranges->items[place].after, bound) < 0;
}

void sl_key_ranges_add(sl_key_ranges *ranges, sl_bytes after, sl_bytes through) {
    if (sl_bytes_compare(after, through) >= 0)
        return;
    sl_key_range added = sl_key_range_make(after, through);
    size_t place = place_of(ranges, after);
    while (place < ranges->count && compare(&ranges->items[place].after, through) <= 0) {
        const sl_key_range *touched = &ranges->items[place];
        if (compare(&touched->after, after) < 0)
            set(&added.after, sl_buffer_bytes(&touched->after));
        if (compare(&touched->through, through) > 0)
            set(&added.through, sl_buffer_bytes(&touched->through));
        erase(ranges, place);
    }
    insert(ranges, place, added);
}

void sl_key_ranges_remove(sl_key_ranges *ranges, sl_bytes after, sl_bytes through) {
    if (sl_bytes_compare(after, through) >= 0)
        return;
    size_t place = place_of(ranges, after);
    while (place < ranges->count && compare(&ranges->items[place].after, through) < 0) {
        sl_key_range *cut = &ranges->items[place];
        if (compare(&cut->after, after) < 0) {
            insert(ranges, place, sl_key_range_make(sl_buffer_bytes(&cut->after), after));
            cut = &ranges->items[++place];
        }
        if (compare(&cut->through, through) > 0)
            set(&cut->after, through);
        else
            erase(ranges, place);
    }
}

void sl_key_ranges_add_all(sl_key_ranges *ranges, const sl_key_ranges *more) {
    SL_FOR_EACH (range, more)
        sl_key_ranges_add(ranges, sl_buffer_bytes(&range->after), sl_buffer_bytes(&range->through));
}

sl_key_range sl_key_ranges_take_first(sl_key_ranges *ranges) {
    SL_ASSERT(ranges->count > 0);
    return take(ranges, 0);
}

void sl_key_ranges_free(sl_key_ranges *ranges) {
    SL_FOR_EACH (range, ranges)
        sl_key_range_free(range);
    free(ranges->items);
    *ranges = (sl_key_ranges){0};
}
