#include "engine/task/peers.h"

#include "checkpoint/join.h"
#include "checkpoint/scheduler.h"
#include "engine/recovery/task_assignment.h"

enum { REST_PER_WORK = 19 };

/* Joins what another task has committed in every sink into *peer_checkpoint, and makes that if
 * it is NULL. False if that task should be read again. */
static bool read_peer(sl_peers *peers, uint32_t task, sl_checkpoint **peer_checkpoint) {
    sl_connector_config config = sl_connector_config_for(peers->config, task);
    SL_AUTO(sl_startup_free) sl_startup peer = {.config = &config, .store = peers->store};
    sl_error err;
    sl_status status = sl_startup_read_store(&peer, &err);
    peers->is_fenced |= sl_task_assignment_latest_epoch(&peer) > peers->assignment_epoch;
    if (status != SL_OK || sl_task_assignment_epoch(&peer) != peers->assignment_epoch)
        return status != SL_RETRY;
    const sl_checkpoint *stored[SL_MAX_SINKS] = {peer.resume_sinks.items[0].stored};
    for (size_t i = 0; i < config.sinks.count; i++) {
        stored[i] = peer.resume_sinks.items[i].stored;
        /* The peer has a newer mask_key, so this task is about to be restarted with it. */
        if (stored[i]->unopened_seal_id != 0)
            return true;
    }
    sl_table_guard_merge(peers->guard, &stored[0]->tables);
    SL_AUTO(sl_checkpoint_free)
    sl_checkpoint *in_every_sink = sl_scheduler_intersect(stored, config.sinks.count);
    if (*peer_checkpoint == NULL)
        *peer_checkpoint = sl_checkpoint_copy(in_every_sink);
    else
        sl_checkpoint_join(*peer_checkpoint, in_every_sink);
    return true;
}

sl_checkpoint *sl_peers_read(sl_peers *peers) {
    const sl_connector_config *config = peers->config;
    int64_t began_ms = sl_clock_ms();
    if (began_ms < peers->next_read_ms)
        return NULL;
    sl_checkpoint *peer_checkpoint = NULL;
    for (uint32_t task = 0; task < config->task_count; task++) {
        uint64_t revision =
            task != config->task ? sl_store_revision(peers->store, config->name, task) : 0;
        if (revision != 0 && revision != peers->revisions[task] &&
            read_peer(peers, task, &peer_checkpoint))
            peers->revisions[task] = revision;
    }
    peers->next_read_ms = sl_clock_ms() + REST_PER_WORK * (sl_clock_ms() - began_ms);
    return peer_checkpoint;
}
