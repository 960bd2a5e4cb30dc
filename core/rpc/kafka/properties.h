/* librdkafka's settings, and the user's `properties`, each of which is "name=value" and may be a
 * secret. No I/O. Thread: any. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/bytes.h"
#include "base/error.h"

/* A list of these ends with a NULL name. */
typedef struct sl_kafka_setting {
    const char *name, *value;
} sl_kafka_setting;

typedef struct sl_kafka_property {
    sl_bytes name;
    const char *value;
} sl_kafka_property;

/* False unless the text is name=value, with a name such as Kafka's settings have. */
SL_MUST_USE bool sl_kafka_property_split(const char *text, sl_kafka_property *pair);

/* `reserved` has the names that the user may not set, each with the reason as its value. A name
 * that ends in a dot stands for all that start with it. No message quotes a property's value. */
SL_MUST_USE sl_status sl_kafka_properties_validate(sl_strings properties,
                                                   const sl_kafka_setting *reserved, sl_error *err);

/* Both require what they are given to be valid. */
void sl_kafka_properties_apply(rd_kafka_conf_t *conf, sl_strings properties);
void sl_kafka_settings_apply(rd_kafka_conf_t *conf, const sl_kafka_setting *settings);

/* Copies a text of librdkafka's, cut to fit, with the values of `properties` hidden. Values of a
 * few bytes, such as "1", are hidden only where the name suggests a secret. */
void sl_kafka_properties_hide(sl_strings properties, const char *text, char *out, size_t out_size);
