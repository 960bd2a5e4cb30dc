#include "spanner/rows/version_history.h"

/* The place of the first era that does not end before `time`. */
static size_t place_of(const sl_version_history *history, sl_time time) {
    size_t place = history->count;
    while (place > 0 && history->items[place - 1].last >= time)
        place--;
    return place;
}

const sl_era *sl_version_history_find(const sl_version_history *history, sl_time time) {
    size_t place = place_of(history, time);
    return place < history->count && history->items[place].first <= time ? &history->items[place]
                                                                         : NULL;
}

sl_time sl_version_history_question(const sl_version_history *history, sl_time time) {
    size_t place = place_of(history, time);
    if (place == history->count)
        return SL_TIME_MAX;
    if (place == 0)
        return time;
    sl_time low = history->items[place - 1].last, high = history->items[place].first;
    /* If the edge of version retention lies in the gap, halving finds it with fewer refusals than
     * stepping span by span. */
    if (high - low > SL_VERSION_HISTORY_SPAN && history->items[place - 1].value != NULL)
        return time - low < SL_VERSION_HISTORY_SPAN ? low + SL_VERSION_HISTORY_SPAN : time;
    sl_time middle = low + (high - low) / 2;
    middle -= middle % SL_MICROSECOND;
    return middle > low ? middle : time;
}

static void insert(sl_version_history *history, size_t place, sl_era era) {
    (void)SL_PUSH(history);
    sl_era *at = &history->items[place];
    memmove(at + 1, at, (history->count - 1 - place) * sizeof *at);
    *at = era;
}

static void erase(sl_version_history *history, size_t place, size_t count) {
    history->count -= count;
    sl_era *at = &history->items[place];
    memmove(at, at + count, (history->count - place) * sizeof *at);
}

/* The era at `place` takes in the next one, if nothing can have changed in between. */
static void join_next(sl_version_history *history, size_t place) {
    sl_era *era = &history->items[place];
    if (place + 1 < history->count && era[1].value == era->value &&
        (era->value == NULL || era[1].first - era->last <= SL_VERSION_HISTORY_SPAN)) {
        era->last = era[1].last;
        erase(history, place + 1, 1);
    }
}

static void overturn(sl_version_history *history, size_t place, sl_time time) {
    sl_era old = history->items[place];
    erase(history, place, 1);
    if (old.last > time)
        insert(history, place, (sl_era){old.last, old.last, old.value});
    if (old.first < time)
        insert(history, place, (sl_era){old.first, old.first, old.value});
}

bool sl_version_history_answer(sl_version_history *history, sl_time time, const void *value) {
    const sl_era *known = sl_version_history_find(history, time);
    /* An earlier answer stays true after its time has passed out of version retention. */
    if (known != NULL && (known->value == value || value == NULL))
        return false;
    if (known != NULL)
        overturn(history, place_of(history, time), time);
    if (history->count >= SL_VERSION_HISTORY_MAX_ERAS)
        erase(history, 0, SL_VERSION_HISTORY_MAX_ERAS / 2);

    size_t place = place_of(history, time);
    /* If a time is too long ago to ask about, so is every earlier one. */
    insert(history, place, (sl_era){place == 0 && value == NULL ? 0 : time, time, value});
    join_next(history, place);
    if (place > 0)
        join_next(history, place - 1);
    return known != NULL;
}
