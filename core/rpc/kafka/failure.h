/* librdkafka's reports of a failed connection, put so that the cause comes first. No I/O.
 * Thread: any. */
#pragma once

#include "base/bytes.h"

/* Adds, for example, "connection refused (broker kafka:9092)". `version` is rd_kafka_version's.
 * The values of `properties` are hidden. */
void sl_kafka_failure_explain(const char *report, int version, sl_strings properties,
                              sl_buffer *out);
