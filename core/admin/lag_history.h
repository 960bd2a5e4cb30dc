/* Each connector's lag and rate, a point a second for the last ten minutes.
 * A zeroed history is empty. Thread: one user at a time. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

typedef SL_VECTOR(struct sl_lag_series *) sl_lag_history;

void sl_lag_history_free(sl_lag_history *history);
/* Takes a point from each connector of an sl_overview, and forgets those that are not in it. */
void sl_lag_history_add(sl_lag_history *history, const json_t *connectors);
/* Oldest first. Owns: the caller. */
json_t *sl_lag_history_of(const sl_lag_history *history, const char *connector);
