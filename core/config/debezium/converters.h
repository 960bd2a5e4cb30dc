/* Connect's key and value converters, as a sink's encoding and registry. Thread: one user. */
#pragma once

#include "config/debezium/translator.h"

/* Sets the translator's `converter`. */
void sl_translate_converters(sl_translator *self);
/* Refuses a schema.name.adjustment.mode that would change the output. Needs `converter` set. */
void sl_translate_name_adjustment(sl_translator *self, const char *property);
