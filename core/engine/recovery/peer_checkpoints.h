/* What a task learns from the other tasks of its connector. Thread: the task's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/tables/table_guard.h"
#include "state/store.h"

/* Start with the first four members; the pointers must outlive it. */
typedef struct sl_peer_checkpoints {
    const sl_connector_config *config;
    sl_store *store;
    sl_table_guard *guard; /* Is told of the tables that they know. */
    uint64_t assignment_epoch;

    bool have_moved_on;  /* To a later assignment epoch, so this task has been fenced. */
    uint64_t *revisions; /* By task, as last read. */
    int64_t next_ms;
} sl_peer_checkpoints;

/* What they have committed in every sink, joined; NULL if none has committed since it last looked.
 * It looks seldom enough to take a twentieth of the thread's time. Owns: the caller. */
sl_checkpoint *sl_peer_checkpoints_read(sl_peer_checkpoints *peers);
void sl_peer_checkpoints_free(sl_peer_checkpoints *peers);
