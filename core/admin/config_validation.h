/* Reads and validates the connector config in a request, with errors in Kafka Connect's words.
 * Thread: the connection's. */
#pragma once

#include "admin/request.h"

/* A connector's flat config with its secrets, or NULL. Owns: the caller. */
json_t *sl_stored_config(const sl_admin *admin, const char *name, bool *is_from_file);

/* A copy of a request's object with numbers and booleans as text, and with `name` filled in unless
 * that is NULL. Nulls stay. Gives NULL once it has filled the reply with an error. Owns: the
 * caller. */
json_t *sl_config_validation_read(const json_t *object, const char *name, sl_reply *reply);

/* Puts back the secrets of `old`, which may be NULL, and gives an object with a message for each
 * key that is wrong. It reaches no server. Owns: the caller. */
json_t *sl_config_validation_errors(const sl_admin *admin, json_t *flat, const json_t *old);
/* The same check. True if all is well; otherwise the errors fill the reply. */
bool sl_config_validation_accept(const sl_admin *admin, json_t *flat, const json_t *old,
                                 sl_reply *reply);
