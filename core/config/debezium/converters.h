/* Connect's key and value converters, as a sink's encoding and registry. Thread: one user. */
#pragma once

#include "config/debezium/translator.h"
#include "encode/formats/outbox_column.h"

/* Sets the translator's `converter`. */
void sl_translate_converters(sl_translator *self);
/* In its place for EventRouter, whose keys and values may differ. Gives the value's converter. */
sl_event_converter sl_translate_event_converters(sl_translator *self);
/* Refuses a schema.name.adjustment.mode that would change the output. Needs `converter` set. */
void sl_translate_name_adjustment(sl_translator *self, const char *property);
