/* A client of Confluent's Schema Registry, and of those with the same API.
 * Thread: one user; it blocks. */
#pragma once

#include "rpc/http/http.h"
#include "rules/config.h"
#include "rules/latest_schema.h"

/* Zeroed, it is ready. It keeps its connection from one request to the next. */
typedef struct registry_client {
    sl_http_connection *connection;
} registry_client;

/* Gives up the connection until it is needed again. */
void schema_registry_disconnect(registry_client *client);

/* Registers the schema under the subject, or only looks it up, as the options say. On SL_OK either
 * *id is set, or `refusal` says why the registry will not have this schema. */
SL_MUST_USE sl_status schema_registry_find_id(const kafka_context *context, registry_client *client,
                                              const char *subject, sl_bytes schema, uint32_t *id,
                                              sl_buffer *refusal, sl_error *err);
/* Gives no version if the subject has none, or, with a warning, if the account may not read it.
 * Owns: the caller frees *latest. */
SL_MUST_USE sl_status schema_registry_find_latest(const kafka_context *context,
                                                  registry_client *client, const char *subject,
                                                  subject_version *latest, sl_error *err);
/* Adds the text of the schema that has this id. */
SL_MUST_USE sl_status schema_registry_find_schema(const kafka_context *context,
                                                  registry_client *client, uint32_t id,
                                                  sl_buffer *schema, sl_error *err);
/* Reaches the registry and signs in. Changes nothing. */
SL_MUST_USE sl_status schema_registry_check(const kafka_context *context, sl_error *err);
