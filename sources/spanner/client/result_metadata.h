/* ResultSetMetadata, read in place. A struct type is the bytes of a StructType.
 * Owns: nothing. Thread: any. */
#pragma once

#include "base/text/timestamp.h"

sl_bytes sl_result_metadata_row_type(sl_bytes metadata);
SL_MUST_USE bool sl_result_metadata_read_time(sl_bytes metadata, sl_time *time);

size_t sl_struct_type_width(sl_bytes struct_type);
/* The field's place, or -1. */
int sl_struct_type_find(sl_bytes struct_type, const char *name);
/* The struct type within a field that is an ARRAY of STRUCT; empty for any other place. */
sl_bytes sl_struct_type_element(sl_bytes struct_type, int place);
