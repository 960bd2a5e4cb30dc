/* Turns a config of Debezium's Spanner connector into one of ours, with one Kafka sink. Whatever
 * would change a record is either carried over or refused by name. No I/O. Thread: any. */
#pragma once

#include "config/debezium/translation_types.h"

#define SL_DEBEZIUM_SOURCE_TYPE "spanner-change-stream"

/* Whether a flat config's connector.class is Debezium's. */
bool sl_is_debezium(const json_t *flat);
/* Whether it is Debezium's, and its translation has one task whatever tasks.max says. */
bool sl_debezium_needs_one_task(const json_t *flat);

sl_translation sl_translate_debezium(const json_t *properties, sl_translation_setup setup);
void sl_translation_free(sl_translation *translation);
