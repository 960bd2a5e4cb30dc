/* Where a worker keeps its connectors' checkpoints, its sinks' notes, and what the admin API has
 * said. It does not look inside any of them. A lone worker's is state/local_store.h, and a
 * cluster's is in Kafka. Thread: any, concurrently. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "base/error.h"
#include "model/entries.h"

typedef struct sl_store sl_store;

typedef enum sl_store_mode {
    SL_STORE_WRITE,  /* Creates what is missing, and locks other workers out. */
    SL_STORE_READ,   /* Changes nothing, takes no lock, and reads a missing store as empty. */
    SL_STORE_MEMORY, /* Keeps nothing, and needs no directory. */
} sl_store_mode;

typedef struct sl_saved_sink {
    char *name;
    sl_entries entries;
    sl_buffer note;
} sl_saved_sink;

/* All that is stored for one task, also for sinks that it no longer has. */
typedef struct sl_saved {
    uint64_t epoch;
    SL_VECTOR(sl_saved_sink) sinks;
    uint32_t task_count; /* One more than the connector's highest task with anything stored. */
} sl_saved;

void sl_saved_free(sl_saved *saved);

typedef struct sl_store_update {
    uint32_t task;
    const char *sink;
    const sl_entries *entries;
    bool replaces_all; /* Entries that are not among these are deleted. */
    sl_bytes note;
} sl_store_update;

/* Updates that own their entries. A zeroed one is empty. */
typedef SL_VECTOR(sl_store_update) sl_store_batch;

/* Gives the update's entries, to be filled. */
sl_entries *sl_store_batch_add(sl_store_batch *batch, sl_store_update update);
void sl_store_batch_free(sl_store_batch *batch);

/* All that it points to outlives the claim. */
typedef struct sl_claim {
    const char *connector;
    uint32_t task;
    /* If not 0, the claim fails unless this worker has that task, of so many, assigned to it. */
    uint32_t assigned_of;
    const atomic_bool *interrupted;
    /* Told when another task of the connector has committed. May be NULL. Thread: the store's. */
    void (*on_peer_commit)(void *context);
    void *context;
} sl_claim;

typedef struct sl_store_ops {
    sl_status (*load)(sl_store *store, const char *connector, uint32_t task, sl_saved *saved,
                      sl_error *err);
    sl_status (*raise_epoch)(sl_store *store, const char *connector, uint32_t task, uint64_t past,
                             sl_error *err);
    sl_status (*commit)(sl_store *store, const char *connector, const sl_store_update *updates,
                        size_t count, sl_error *err);
    sl_status (*load_definitions)(sl_store *store, json_t *definitions, sl_error *err);
    sl_status (*define)(sl_store *store, const char *connector, const json_t *changes,
                        sl_error *err);
    void (*close)(sl_store *store);
    sl_status (*check_intact)(sl_store *store, sl_error *err);
    /* NULL in a store that only one process uses. */
    sl_status (*claim)(sl_store *store, const sl_claim *claim, sl_store **claimed, sl_error *err);
    sl_status (*catch_up)(sl_store *store, int64_t wait_ms, sl_error *err);
    uint64_t (*revision)(sl_store *store, const char *connector, uint32_t task);
} sl_store_ops;

struct sl_store {
    const sl_store_ops *ops;
};

/* Fills a zeroed sl_saved with whole commits. The caller frees it, on failure too. */
SL_MUST_USE static inline sl_status sl_store_load(sl_store *store, const char *connector,
                                                  uint32_t task, sl_saved *saved, sl_error *err) {
    return store->ops->load(store, connector, task, saved, err);
}

/* Changes whenever another worker has committed for that task. 0 while there is nothing whole. */
static inline uint64_t sl_store_revision(sl_store *store, const char *connector, uint32_t task) {
    return store->ops->revision != NULL ? store->ops->revision(store, connector, task) : 0;
}

/* Shuts out whoever claimed that task before, and gives a store that has all that they committed.
 * Only such a one can raise epochs and commit, for any of the connector's tasks, until the next
 * claim. Owns: the caller releases *claimed, on failure too. */
SL_MUST_USE sl_status sl_store_claim(sl_store *store, const sl_claim *claim, sl_store **claimed,
                                     sl_error *err);
/* Accepts NULL in *claimed, and leaves it there. */
void sl_store_release(sl_store **claimed);

/* Past itself and `past`. Durably, so that no two runs of a task share an epoch. */
SL_MUST_USE static inline sl_status sl_store_raise_epoch(sl_store *store, const char *connector,
                                                         uint32_t task, uint64_t past,
                                                         sl_error *err) {
    return store->ops->raise_epoch(store, connector, task, past, err);
}

/* All or nothing, and durable on SL_OK. After a failure it may be either. */
SL_MUST_USE static inline sl_status sl_store_commit(sl_store *store, const char *connector,
                                                    const sl_store_update *updates, size_t count,
                                                    sl_error *err) {
    return store->ops->commit(store, connector, updates, count, err);
}

/* Adds to an object a member for each connector: an object of texts, as they were defined. */
SL_MUST_USE static inline sl_status sl_store_load_definitions(sl_store *store, json_t *definitions,
                                                              sl_error *err) {
    return store->ops->load_definitions(store, definitions, err);
}

/* One connector's text of that kind, which is empty if it has none. Owns: the caller frees *text.
 */
SL_MUST_USE sl_status sl_store_load_definition(sl_store *store, const char *connector,
                                               const char *kind, char **text, sl_error *err);

/* Sets each of those texts, or for null removes it. Durable on SL_OK. Others may see the changes
 * one at a time, in order. */
SL_MUST_USE static inline sl_status sl_store_define(sl_store *store, const char *connector,
                                                    const json_t *changes, sl_error *err) {
    return store->ops->define(store, connector, changes, err);
}

/* Waits until it has all the definitions that other workers have made. */
SL_MUST_USE static inline sl_status sl_store_catch_up(sl_store *store, int64_t wait_ms,
                                                      sl_error *err) {
    return store->ops->catch_up != NULL ? store->ops->catch_up(store, wait_ms, err) : SL_OK;
}

/* Gives SL_FATAL once the place that holds the state has been deleted, moved or replaced. It waits
 * for no commit, so it may notice only at a later call. It is cheap enough to call several times a
 * second. */
SL_MUST_USE static inline sl_status sl_store_check_intact(sl_store *store, sl_error *err) {
    return store->ops->check_intact != NULL ? store->ops->check_intact(store, err) : SL_OK;
}

/* Accepts NULL. Thread: after all other users are joined. */
void sl_store_close(sl_store *store);
