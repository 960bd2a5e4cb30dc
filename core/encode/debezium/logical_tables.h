/* The names of a table's schemas in Debezium, and what its ByLogicalTableRouter makes of them and
 * of the key. No I/O. Thread: any. */
#pragma once

#include "base/options/settings.h"

/* ByLogicalTableRouter's settings, less the topic, which is the sink's to choose. */
typedef struct sl_logical_config {
    sl_strings tables;
    const char *key_field, *key_value;
    bool keeps_value_names;
} sl_logical_config;

SL_MUST_USE sl_status sl_logical_config_validate(const sl_logical_config *config,
                                                 sl_setting_error *err);

/* Owns all but key_field. A zeroed one may be freed. */
typedef struct sl_debezium_names {
    char *key, *row, *envelope;
    /* The key's last member, which tells the tables of one topic apart. NULL if it has none. */
    const char *key_field;
    char *key_value;
} sl_debezium_names;

/* Fills zeroed names, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_debezium_names_make(sl_debezium_names *names,
                                             const sl_logical_config *config, const char *connector,
                                             const char *table, sl_error *err);
void sl_debezium_names_free(sl_debezium_names *names);
