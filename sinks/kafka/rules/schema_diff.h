/* Says how the columns of two schemas differ, for whoever has to deal with a registry's refusal.
 * The columns are the fields of the record under `before` or `after`, or else the schema's own.
 * No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

enum { SCHEMA_DIFF_MAX_SHOWN = 8 };

/* Adds a sentence, with its leading ". ", or nothing if no column differs or a text is not a
 * record's schema. */
void schema_diff_explain(sl_bytes latest_json, sl_bytes refused_json, sl_buffer *out);

/* Empty for a schema that has no name, or for NULL. Owns: the caller frees it. */
char *schema_full_name(const json_t *schema);
