/* A set of checkpoint entries, or of changes to them. A zeroed one is empty.
 * Owns: copies of its keys and values. Thread: one user at a time. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/map.h"

typedef struct sl_entries {
    SL_VECTOR(sl_entry) all; /* Each key once, in the order first put. */
    sl_map places;
} sl_entries;

/* Replaces any earlier value. A value with NULL data is kept, as a deletion. */
void sl_entries_put(sl_entries *entries, sl_bytes key, sl_bytes value);
/* Puts the message, packed. Gives the value, which is valid until the key is put again. */
sl_bytes sl_entries_put_message(sl_entries *entries, sl_bytes key, const ProtobufCMessage *message);
/* NULL if the key was never put. Valid until the next put. */
const sl_entry *sl_entries_find(const sl_entries *entries, sl_bytes key);
void sl_entries_free(sl_entries *entries);
