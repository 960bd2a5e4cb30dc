/* Turns a config of Debezium's Spanner connector into one of ours, with one Kafka sink. Whatever
 * would change a record is either carried over or refused by name. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "config/config.h"

#define SL_DEBEZIUM_SOURCE_TYPE "spanner-change-stream"

/* What Debezium took from its worker and not from its config. */
typedef struct sl_translation_setup {
    sl_worker_kafka kafka;
    const char *emulator_host; /* May be NULL. */
    bool is_shared; /* The config goes into a cluster's topic, so it can hold no secret. */
} sl_translation_setup;

/* Owns its members. The first three are objects of strings. */
typedef struct sl_translation {
    json_t *flat; /* Ours, as in config/connect_properties.h. Of no use if anything was refused. */
    json_t *origins;     /* For keys of that: the property that it came from. */
    json_t *refusals;    /* For properties: the reason. */
    sl_string_list idle; /* The properties that have no effect here. */
} sl_translation;

/* Whether a flat config's connector.class is Debezium's. */
bool sl_is_debezium(const json_t *flat);

sl_translation sl_translate_debezium(const json_t *properties, sl_translation_setup setup);
void sl_translation_free(sl_translation *translation);
