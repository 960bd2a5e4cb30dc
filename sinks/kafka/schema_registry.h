/* A client of Confluent's Schema Registry. Thread: any; it blocks. */
#pragma once

#include "config.h"

/* Registers the schema under the subject, or only looks it up, as the options say. On SL_OK either
 * *id is set, or `refusal` says why the registry will not have this schema. */
SL_MUST_USE sl_status schema_registry_find_id(const kafka_context *context, const char *subject,
                                              sl_bytes schema, uint32_t *id, sl_buffer *refusal,
                                              sl_error *err);
/* Reaches the registry and signs in. Changes nothing. */
SL_MUST_USE sl_status schema_registry_check(const kafka_context *context, sl_error *err);
