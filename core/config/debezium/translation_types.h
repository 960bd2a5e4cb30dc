/* What goes into the translation of a Debezium config, and what comes out. */
#pragma once

#include <jansson.h>

#include "config/config.h"

/* What Debezium took from its worker and not from its config. */
typedef struct sl_translation_setup {
    sl_worker_kafka kafka;
    const char *emulator_host; /* May be NULL. */
    bool is_shared; /* The config goes into a cluster's topic, so it can hold no secret. */
} sl_translation_setup;

/* Owns its members. The first three are objects of strings. */
typedef struct sl_translation {
    json_t *flat; /* Ours, as in config/connect_properties.h. Of no use if anything was refused. */
    json_t *origins;     /* For each key of `flat`, the property that it came from. */
    json_t *refusals;    /* For each property that was refused, the reason. */
    sl_string_list idle; /* The properties that have no effect here. */
} sl_translation;
