/* What a task learns from the other tasks of its connector. Thread: the task's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/tables/table_guard.h"
#include "state/store.h"

/* Start with the first four members; the pointers must outlive it. */
typedef struct sl_peers {
    const sl_connector_config *config;
    sl_store *store;
    sl_table_guard *guard; /* Is told of the tables that they know. */
    uint64_t assignment_epoch;

    bool have_moved_on;  /* To a later deal, so this task has been fenced. */
    uint64_t *revisions; /* By task, as last read. */
    int64_t next_ms;
} sl_peers;

/* What they have committed in every sink, joined; NULL if none has committed since it last looked.
 * It looks seldom enough to take a twentieth of the thread's time. Owns: the caller. */
sl_checkpoint *sl_peers_read_checkpoint(sl_peers *peers);
void sl_peers_free(sl_peers *peers);
