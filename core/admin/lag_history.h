/* Each connector's lag and rate, a point a second for the last ten minutes. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "base/os/thread.h"

typedef struct sl_lag_history {
    sl_monitor monitor; /* Guards the rest. */
    SL_VECTOR(struct sl_lag_series *) all;
} sl_lag_history;

void sl_lag_history_init(sl_lag_history *history);
void sl_lag_history_destroy(sl_lag_history *history);
/* Takes a point from each connector of an sl_overview, and forgets those that are not in it. */
void sl_lag_history_add(sl_lag_history *history, const json_t *connectors);
/* Oldest first. Owns: the caller. */
json_t *sl_lag_history_of(sl_lag_history *history, const char *connector);
