/* Debezium's outbox EventRouter, as the settings of the format `outbox`. Thread: one user. */
#pragma once

#include "config/debezium/translator.h"

#define SL_EVENT_ROUTER_CLASS "io.debezium.transforms.outbox.EventRouter"

/* Takes the converters, and the transform's properties except those of its topic. May change the
 * translator's `operations`. */
void sl_translate_event_router(sl_translator *translator, const char *alias);
