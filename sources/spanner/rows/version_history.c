#include "spanner/rows/version_history.h"

/* The place of the first era that does not end before `time`. */
static size_t place_of(const sl_version_history *timeline, sl_time time) {
    size_t place = timeline->count;
    while (place > 0 && timeline->items[place - 1].last >= time)
        place--;
    return place;
}

const sl_era *sl_version_history_find(const sl_version_history *timeline, sl_time time) {
    size_t place = place_of(timeline, time);
    return place < timeline->count && timeline->items[place].first <= time ? &timeline->items[place]
                                                                           : NULL;
}

sl_time sl_version_history_question(const sl_version_history *timeline, sl_time time) {
    size_t place = place_of(timeline, time);
    if (place == timeline->count)
        return SL_TIME_MAX;
    if (place == 0)
        return time;
    sl_time low = timeline->items[place - 1].last, high = timeline->items[place].first;
    /* Where the edge of the askable lies in between, halving saves a refusal for every span. */
    if (high - low > SL_VERSION_HISTORY_SPAN && timeline->items[place - 1].value != NULL)
        return time - low < SL_VERSION_HISTORY_SPAN ? low + SL_VERSION_HISTORY_SPAN : time;
    sl_time middle = low + (high - low) / 2;
    middle -= middle % SL_MICROSECOND;
    return middle > low ? middle : time;
}

static void insert(sl_version_history *timeline, size_t place, sl_era era) {
    (void)SL_PUSH(timeline);
    sl_era *at = &timeline->items[place];
    memmove(at + 1, at, (timeline->count - 1 - place) * sizeof *at);
    *at = era;
}

static void erase(sl_version_history *timeline, size_t place, size_t count) {
    timeline->count -= count;
    sl_era *at = &timeline->items[place];
    memmove(at, at + count, (timeline->count - place) * sizeof *at);
}

/* The era at `place` takes in the next one, if nothing can have changed in between. */
static void join_next(sl_version_history *timeline, size_t place) {
    sl_era *era = &timeline->items[place];
    if (place + 1 < timeline->count && era[1].value == era->value &&
        (era->value == NULL || era[1].first - era->last <= SL_VERSION_HISTORY_SPAN)) {
        era->last = era[1].last;
        erase(timeline, place + 1, 1);
    }
}

static void overturn(sl_version_history *timeline, size_t place, sl_time time) {
    sl_era old = timeline->items[place];
    erase(timeline, place, 1);
    if (old.last > time)
        insert(timeline, place, (sl_era){old.last, old.last, old.value});
    if (old.first < time)
        insert(timeline, place, (sl_era){old.first, old.first, old.value});
}

bool sl_version_history_answer(sl_version_history *timeline, sl_time time, const void *value) {
    const sl_era *known = sl_version_history_find(timeline, time);
    /* What could be asked then still holds when it no longer can. */
    if (known != NULL && (known->value == value || value == NULL))
        return false;
    if (known != NULL)
        overturn(timeline, place_of(timeline, time), time);
    if (timeline->count >= SL_VERSION_HISTORY_MAX_ERAS)
        erase(timeline, 0, SL_VERSION_HISTORY_MAX_ERAS / 2);

    size_t place = place_of(timeline, time);
    /* All that lies before a time that is too long ago is too. */
    insert(timeline, place, (sl_era){place == 0 && value == NULL ? 0 : time, time, value});
    join_next(timeline, place);
    if (place > 0)
        join_next(timeline, place - 1);
    return known != NULL;
}
