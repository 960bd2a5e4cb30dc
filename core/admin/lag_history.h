/* Each connector's lag and rate, a point a second for the last ten minutes. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "base/os/thread.h"

typedef struct sl_history {
    sl_monitor monitor; /* Guards the rest. */
    SL_VECTOR(struct sl_track *) tracks;
} sl_history;

void sl_history_init(sl_history *history);
void sl_history_destroy(sl_history *history);
/* Takes a point from each connector of an sl_overview, and forgets those that are not in it. */
void sl_history_add(sl_history *history, const json_t *connectors);
/* Oldest first. Owns: the caller. */
json_t *sl_history_of(sl_history *history, const char *connector);
