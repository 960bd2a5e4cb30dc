/* The connectors that there are, and what each is meant to be doing. Every change goes to the store
 * first, and from there to the worker, so another worker's change takes the same way.
 * Thread: any, concurrently. */
#pragma once

#include "engine/task/worker.h"

typedef struct sl_registry sl_registry;

typedef struct sl_listing {
    char *name;
    bool is_from_file;
    sl_target target;
    uint32_t task_count;
    json_t *flat; /* As it was written, secrets included. */
} sl_listing;

typedef SL_VECTOR(sl_listing) sl_listings;

void sl_listings_free(sl_listings *listings);

/* All that it points to outlives the registry. */
typedef struct sl_registry_setup {
    sl_config *config;
    sl_store *store;
    sl_worker *worker;
    const sl_policy *policy; /* For connectors that are not the file's. */
    /* NULL for a lone worker, which has every task. It must call nothing here. */
    bool (*is_assigned)(void *context, const sl_listing *connector, uint32_t task);
    void *context;
} sl_registry_setup;

sl_registry *sl_registry_new(sl_registry_setup setup);
/* Accepts NULL in *pointer, and leaves it there. */
void sl_registry_free(sl_registry **pointer);

/* Makes the file's connectors those of `file`, which is valid; in a cluster, for all workers. Only
 * changed ones are restarted. */
SL_MUST_USE sl_status sl_registry_load_file(sl_registry *registry, const sl_config_spec *file,
                                            sl_error *err);
/* After the store's definitions, or the assignment, have changed. */
SL_MUST_USE sl_status sl_registry_refresh(sl_registry *registry, sl_error *err);
/* Refreshes once the store has all that other workers have done so far. */
SL_MUST_USE sl_status sl_registry_catch_up(sl_registry *registry, int64_t wait_ms, sl_error *err);

/* The one with this name, or with NULL all. Owns: the caller. */
sl_listings sl_registry_list(sl_registry *registry, const char *name);

typedef enum sl_change_result {
    SL_CHANGE_DONE,
    SL_CHANGE_CREATED,
    SL_CHANGE_NOT_FOUND,
    SL_CHANGE_EXISTS,
    SL_CHANGE_REFUSED, /* err says why, as for the next. */
    SL_CHANGE_FAILED,
} sl_change_result;

enum { SL_ALL_TASKS = -1 };

/* Each is durable before it returns. `flat` has a name; `target` is for a new connector. */
sl_change_result sl_registry_define(sl_registry *registry, const json_t *flat, bool must_be_new,
                                    sl_target target, sl_error *err);
sl_change_result sl_registry_delete(sl_registry *registry, const char *name, sl_error *err);
sl_change_result sl_registry_set_target(sl_registry *registry, const char *name, sl_target target,
                                        sl_error *err);
/* Resolves its references anew. A paused or stopped one stays so. */
sl_change_result sl_registry_restart(sl_registry *registry, const char *name, int task,
                                     sl_error *err);
/* The refusal that defining or deleting one of the file's connectors gets. */
sl_change_result sl_registry_refuse_file_connector(const char *name, sl_error *err);

typedef sl_status sl_position_task(void *context, const sl_connector_config *config,
                                   sl_store *store, sl_error *err);
/* If the task `moves` the position, the connector must be stopped, and stays so meanwhile. */
sl_change_result sl_registry_with_position(sl_registry *registry, const char *name, bool moves,
                                           sl_position_task *task, void *context, sl_error *err);
/* Runs a task that leaves something in the store for the connector, and then restarts that. */
sl_change_result sl_registry_restart_after(sl_registry *registry, const char *name,
                                           sl_position_task *task, void *context, sl_error *err);
