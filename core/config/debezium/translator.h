/* A translation in progress. Its parts take properties out and put settings in, and what is left
 * at the end is judged by config/debezium/properties.h. Thread: one user. */
#pragma once

#include "config/debezium/translation_types.h"

/* A key of the one sink. */
#define SINK(setting) "sinks.kafka." setting

typedef struct sl_translator {
    sl_translation_setup setup;
    const json_t *properties;
    json_t *unread;
    sl_translation result; /* Until the end, a list in its `flat` is a JSON array. */
    sl_string_list texts;

    /* What the connector's own properties say, for the later parts to use or to change. */
    int32_t converter;
    bool has_tombstones;
    uint32_t operations; /* A bit for each sl_operation. */
} sl_translator;

/* Each text that these give lasts as long as the translator. */

const char *sl_translator_format(sl_translator *self, const char *format, ...) SL_PRINTF(2, 3);
/* Trimmed, and with references in our spelling. NULL if it is absent. */
const char *sl_translator_take(sl_translator *self, const char *property);
/* Takes a property, if it is there, and lists it among those that have no effect. */
void sl_translator_pass_over(sl_translator *self, const char *property);
/* Takes a property, and refuses the config if it is absent. */
const char *sl_translator_require(sl_translator *self, const char *property);
/* The value's place among the choices, which end with NULL. Any other is refused. */
size_t sl_translator_choose(sl_translator *self, const char *property, const char *const *choices,
                            size_t fallback);
bool sl_translator_flag(sl_translator *self, const char *property, bool fallback);

/* Does nothing for a NULL value. */
void sl_translator_put(sl_translator *self, const char *key, const char *value,
                       const char *property);
/* Adds an item to a list. */
void sl_translator_append(sl_translator *self, const char *key, const char *item,
                          const char *property);
/* A property's first reason is the one that stays. */
void sl_translator_refuse(sl_translator *self, const char *property, const char *format, ...)
    SL_PRINTF(3, 4);
