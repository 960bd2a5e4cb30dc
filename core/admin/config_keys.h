/* The keys that a flat config can have, given its connector.class and its sinks' types.
 * Thread: any. */
#pragma once

#include "config/config.h"
#include "config/connect_properties.h"

typedef struct sl_key {
    char *name;
    const sl_option *option;
    size_t block_size; /* Of the start of the name that says whose it is, such as "sinks.lake.". */
} sl_key;

typedef SL_VECTOR(sl_key) sl_config_keys;

/* Loads the sinks' plugins; one that cannot be loaded adds no keys. Owns: the caller. */
sl_config_keys sl_config_keys_of(sl_config *config, const json_t *flat);
void sl_config_keys_add(sl_config_keys *keys, const char *block, sl_option_table options);
/* Those of Debezium's that have a fixed name, and those that `flat` has. It may be NULL. */
void sl_config_keys_add_debezium(sl_config_keys *keys, const json_t *flat);
/* Also finds the option that a member of a block of pairs belongs to. NULL if there is none. */
const sl_key *sl_config_keys_find(const sl_config_keys *keys, const char *name);
void sl_config_keys_free(sl_config_keys *keys);
