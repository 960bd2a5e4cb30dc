/* The chain of transforms, as a sink's settings. Thread: one user. */
#pragma once

#include "config/debezium/translator.h"

/* Whether the chain starts with an EventRouter, which then takes the converters too. */
bool sl_has_event_router(const json_t *properties);
/* Without one, call it after sl_translate_converters. May change the translator's `has_tombstones`
 * and `operations`. */
void sl_translate_transforms(sl_translator *translator);
