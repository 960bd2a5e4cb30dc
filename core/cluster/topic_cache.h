/* What the config and state topics hold, in memory, and the spelling of their keys:
 *
 *     config   connectors/<connector>/<kind>
 *     state    tasks/<connector>/<task>/epoch
 *              tasks/<connector>/<task>/notes/<sink>
 *              tasks/<connector>/<task>/entries/<sink>/<key>
 *              tasks/<connector>/<task>/commit          ends each commit that touches the task
 *
 * In a name, % and / are percent-encoded. Other keys are a later version's, and are skipped.
 * A zeroed cache is empty. No I/O. Thread: one user at a time. */
#pragma once

#include "state/store.h"

typedef struct sl_cached_task {
    char *prefix; /* Of its keys. */
    char *connector;
    uint32_t task;
    sl_map records;    /* By the rest of the key. */
    bool is_torn;      /* The rest of a commit has yet to be read. */
    uint64_t revision; /* Counts its commits. */
} sl_cached_task;

typedef struct sl_topic_cache {
    json_t *definitions;
    sl_map tasks; /* By prefix. */
} sl_topic_cache;

void sl_topic_cache_free(sl_topic_cache *cache);

/* Owns: the caller frees the text that each of these three gives. */
char *sl_topic_cache_config_key(const char *connector, const char *kind);
/* Ends with a slash. */
char *sl_topic_cache_task_prefix(const char *connector, uint32_t task);
/* The part of a key after the task's prefix. `kind` is "notes" or "entries". */
char *sl_topic_cache_sink_key(const char *kind, const char *sink);

#define SL_EPOCH_KEY "epoch"
#define SL_COMMIT_KEY "commit"

/* NULL data in a value deletes the key. */
void sl_topic_cache_take_config(sl_topic_cache *cache, sl_bytes key, sl_bytes value);
/* Gives the task whose commit this record completes, or NULL. */
const sl_cached_task *sl_topic_cache_take_state(sl_topic_cache *cache, sl_bytes key,
                                                sl_bytes value);

/* NULL if it has nothing. */
const sl_cached_task *sl_topic_cache_find(const sl_topic_cache *cache, const char *connector,
                                          uint32_t task);
/* As sl_store_load, for a task that is not torn. */
void sl_topic_cache_load(const sl_topic_cache *cache, const char *connector, uint32_t task,
                         sl_saved *saved);
