/* What is known of something that changes now and then, from asking what it was at single instants.
 * Between two equal answers that are close it is taken not to have changed. Between two that
 * differ, the change is found by halving, only as closely as the times that matter require. No I/O,
 * clock or lock. Thread: one user at a time. */
#pragma once

#include "base/text/timestamp.h"

/* Equal answers this close count as no change, since a schema change and its undoing take longer.
 */
#define SL_VERSION_HISTORY_SPAN (30 * SL_SECOND)

enum { SL_VERSION_HISTORY_MAX_ERAS = 4096 }; /* Then the older half is forgotten. */

typedef struct sl_era {
    sl_time first, last;
    const void *value; /* Compared by address. NULL stands for "too long ago to ask". */
} sl_era;

/* In order of time. A zeroed one knows nothing. The caller frees the items. */
typedef SL_VECTOR(sl_era) sl_version_history;

/* NULL if it is not known yet. Valid until the next answer. */
const sl_era *sl_version_history_find(const sl_version_history *history, sl_time time);
/* The instant to ask about next, to learn about a time that is not known; SL_TIME_MAX for now. */
sl_time sl_version_history_question(const sl_version_history *history, sl_time time);
/* True if that overturned an era, of which only the two ends are then left. */
bool sl_version_history_answer(sl_version_history *history, sl_time time, const void *value);
