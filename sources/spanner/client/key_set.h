/* Keys, as a read asks for them. No I/O. Thread: any. */
#pragma once

#include "model/change.h"

/* Adds the key_set field of a ReadRequest with the keys of some mods. `key_columns` are in the
 * primary key's order. False if a key lacks one of them. */
SL_MUST_USE bool sl_key_set_add(sl_buffer *out, const sl_mod *mods, size_t count,
                                sl_columns key_columns);
/* Adds a key_set for all the rows after one key, in the table's own order. An empty key stands for
 * the whole table. */
SL_MUST_USE bool sl_key_set_add_after(sl_buffer *out, sl_bytes key, sl_columns key_columns);
/* Adds a key_set for the rows after one bound, up to and including another (model/key_order.h). */
SL_MUST_USE bool sl_key_set_add_range(sl_buffer *out, sl_bytes after, sl_bytes through,
                                      sl_columns key_columns);
