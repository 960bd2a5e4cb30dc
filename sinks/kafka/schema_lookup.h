/* Undoes schema_framing.h: finds the schema that a frame names, in the registry or the schema
 * topic. Thread: the client's user. */
#pragma once

#include "base/map.h"
#include "client.h"
#include "schema_registry.h"

/* Start with {.client = ...}, a reader that is free whenever a schema is looked up. Owns: every
 * schema that it has found. */
typedef struct schema_lookup {
    kafka_client *client;
    registry_client registry;
    sl_map by_frame;
} schema_lookup;

void schema_lookup_free(schema_lookup *lookup);

/* If *bytes starts with a frame, takes it off and fills *schema, whose text is valid until the
 * lookup is freed. A fingerprint that the schema topic lacks is given alone. */
SL_MUST_USE sl_status schema_lookup_unframe(schema_lookup *lookup, sl_bytes *bytes,
                                            sl_delivered_schema *schema, bool *is_framed,
                                            sl_error *err);
