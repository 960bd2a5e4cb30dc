/* What Debezium's EventRouter makes of a payload with table.expand.json.payload: it infers a schema
 * from the document, and JsonConverter then writes what that schema covers. Thread: any. */
#pragma once

#include "base/bytes.h"

/* The members that are kept although they give no type. */
enum { SL_EXPANSION_KEEPS_NULLS = 1u << 0, SL_EXPANSION_KEEPS_EMPTY_ARRAYS = 1u << 1 };

typedef struct sl_expansion {
    uint32_t keeps;
    /* The schema's name, or NULL to write the document alone, and not beside its schema. */
    const char *schema_name;
} sl_expansion;

typedef enum sl_expansion_outcome {
    SL_EXPANDED,
    SL_LEFT_AS_TEXT, /* Debezium sends such a payload as a string. */
    /* It is nested over SL_JSON_MAX_DEPTH deep; has half a surrogate pair, a NUL in a name or a
     * number beyond a double's range; or would grow past 32 times its size and 64 KiB, or past
     * 64 MiB. */
    SL_NOT_EXPANDABLE,
} sl_expansion_outcome;

/* Adds nothing unless it gives SL_EXPANDED. It allocates for each value of the document. */
sl_expansion_outcome sl_json_expand(sl_buffer *out, sl_bytes text, sl_expansion how);
