/* Values as text that sorts bytewise as ORDER BY sorts them, so that the engine can compare cursors
 * without knowing types. Cursors and ids are made of it, so it never changes. Thread: any. */
#pragma once

#include "model/column.h"

bool sl_type_is_sortable(const sl_column_type *type);

/* `text` is a string's content, or a number or a BOOL as JSON has it. `nan_is_last` is true in
 * PostgreSQL. No result is the start of another. False if the text is not of the type. */
SL_MUST_USE bool sl_sort_key_add(sl_buffer *out, sl_type_code type, sl_bytes text,
                                 bool nan_is_last);
