/* What a task learns of the connector's other tasks, from the checkpoints that they have stored.
 * Thread: the task's. */
#pragma once

#include "engine/recovery/startup.h"

/* Start with the first four members, which must outlive it. */
typedef struct sl_peers {
    const sl_connector_config *config;
    sl_store *store;
    sl_table_guard *guard; /* Is told of their known tables. */
    uint64_t assignment_epoch;

    bool is_fenced;                   /* Another task has moved on to a later assignment epoch. */
    uint64_t revisions[SL_MAX_TASKS]; /* The store's, when each task was last read. */
    int64_t next_read_ms;
} sl_peers;

/* What the other tasks have committed, joined; NULL if none has committed since the last look. It
 * looks seldom enough to take a twentieth of the thread's time. Owns: the caller. */
sl_checkpoint *sl_peers_read(sl_peers *peers);
