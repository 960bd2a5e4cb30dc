/* What the store has for one connector: texts, by kind. docs/reference/state.md has the format.
 * No I/O. Owns: the caller, every result. Thread: any. */
#pragma once

#include <jansson.h>

#include "engine/task/worker.h"

#define SL_TARGET_KIND "target"

/* Each of these adds to an object of changes for sl_store_define. */
void sl_stored_config_set(json_t *changes, const json_t *flat, bool is_from_file);
void sl_stored_config_set_target(json_t *changes, sl_target target);
/* A negative task stands for all. */
void sl_stored_config_set_restart(json_t *changes, int task);
/* Removes all that `stored` has. */
void sl_stored_config_clear(json_t *changes, const json_t *stored);

/* NULL if it has none. One that this version cannot read comes back with nothing but a complaint,
 * so that the connector fails by name. */
json_t *sl_stored_config_get(const json_t *stored, bool *is_from_file);
sl_target sl_stored_config_target(const json_t *stored);
uint64_t sl_stored_config_config_stamp(const json_t *stored);
uint64_t sl_stored_config_restart_stamp(const json_t *stored, uint32_t task);

/* Text that differs at every call. */
char *sl_stamp_new(void);
