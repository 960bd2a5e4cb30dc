/* JSON that a person wrote or saved: a connector's config, a request's body, a credentials file.
 * Thread: any. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

typedef struct sl_json_flaw {
    int line, column;
    char cause[JSON_ERROR_TEXT_LENGTH]; /* Never quotes the text, which may hold a secret. */
} sl_json_flaw;

/* Takes a byte order mark and trailing commas. Refuses a name that an object has twice, since one
 * value would be dropped, and nesting past 2,048. NULL once it has filled *flaw. Owns: the caller.
 */
json_t *sl_json_document_read(sl_bytes text, sl_json_flaw *flaw);

/* What jansson allocates for one value at most, besides the text of its name and its string. */
enum { SL_JSON_BYTES_PER_VALUE = 256 };

/* No fewer than the values that reading the text would make, found without allocating. An empty
 * array or object counts twice. */
size_t sl_json_document_count_values(sl_bytes text);

/* "" unless the member is a string. Accepts a NULL object. */
static inline const char *sl_member_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? text : "";
}
