/* A connector's settings as Kafka Connect has them: one JSON object of strings.
 *
 *     name   tasks.max   connector.class   source.<setting>   sinks.<sink>.<setting>
 *
 * A list has commas between its items, or where that would be unclear is the text of a JSON array.
 * No I/O. Owns: the caller, every result. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "config/spec.h"

json_t *sl_flat_from_spec(const sl_connector_spec *spec);
/* The key of a setting in one of the spec's blocks. For an empty setting, the block's own key. */
char *sl_flat_key(const sl_connector_spec *spec, const sl_settings *block, const char *setting);

/* Fills a zeroed spec, which is then held to the policy. The caller frees it, on failure too. */
SL_MUST_USE sl_status sl_flat_read(const json_t *flat, const sl_policy *policy,
                                   sl_connector_spec *spec, sl_setting_error *err);
/* As sl_flat_read, for callers that only print the error. */
SL_MUST_USE sl_status sl_flat_to_spec(const json_t *flat, const sl_policy *policy,
                                      sl_connector_spec *spec, sl_error *err);

/* NULL if it is absent, or no string. */
static inline const char *sl_flat_get(const json_t *flat, const char *key) {
    return json_string_value(json_object_get(flat, key));
}

sl_string_list sl_flat_split(const char *value);
char *sl_flat_join(const sl_string_list *items);

/* A JSON string, with U+FFFD for what is not UTF-8; null for NULL. */
json_t *sl_json_text(const char *text);
