/* A replay's own store: its sinks' checkpoints, what it was started for, and whether it has
 * finished. Thread: one user at a time; any, for `store`. */
#pragma once

#include "cli/replay/plan.h"
#include "state/local_store.h"

/* A zeroed one is closed. */
typedef struct sl_replay_state {
    sl_store *store;
    bool has_lock_fd;
    int lock_fd;
    json_t *definitions;     /* Owns the two texts. */
    const char *scope;       /* Of the plan that began under this name; NULL if none has. */
    const char *finished_at; /* NULL unless it has finished. */
} sl_replay_state;

/* Writing shuts out a second process of the same replay. The caller closes it, on failure too. */
SL_MUST_USE sl_status sl_replay_state_open(sl_replay_state *state, const sl_replay_plan *plan,
                                           sl_store_mode mode, sl_error *err);
void sl_replay_state_close(sl_replay_state *state);

/* Each is durable on SL_OK, and shows in the members at the next opening. */
SL_MUST_USE sl_status sl_replay_state_begin(const sl_replay_state *state,
                                            const sl_replay_plan *plan, sl_error *err);
SL_MUST_USE sl_status sl_replay_state_finish(const sl_replay_state *state,
                                             const sl_replay_plan *plan, sl_error *err);
