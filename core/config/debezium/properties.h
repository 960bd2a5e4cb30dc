/* The properties that a config of Debezium's Spanner connector can have, Kafka Connect's included,
 * and what becomes of each. Thread: any. */
#pragma once

#include "base/options/option.h"

#define SL_DEBEZIUM_CLASS "io.debezium.connector.spanner.SpannerConnector"

typedef enum sl_property_fate {
    SL_PROPERTY_READ,    /* Unless its transform or converter is not in use, as in Connect. */
    SL_PROPERTY_IDLE,    /* It changes no record. */
    SL_PROPERTY_REFUSED, /* Its help says why, and what to do. */
} sl_property_fate;

typedef struct sl_debezium_property {
    sl_option option; /* Its name, in which * stands for any text, its flags and its help. */
    sl_property_fate fate;
    const char *harmless_value; /* With which a refused one is idle. May be NULL. */
} sl_debezium_property;

/* The first that matches a name applies. Ends with a NULL name. */
extern const sl_debezium_property sl_debezium_properties[];

/* NULL if it is unknown. */
const sl_debezium_property *sl_debezium_property_named(const char *name);

/* Whether `written` names the Java class, in full or by one of Connect's short forms. It may be
 * NULL. */
bool sl_connect_class_is(const char *written, const char *class);
