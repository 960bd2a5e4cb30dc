/* Spanner's names as Avro's. Thread: any. */
#pragma once

#include "model/column.h"

/* Adds a namespace, making each part between dots a name as base/text/identifier.h does. */
void sl_avro_add_namespace(sl_buffer *out, sl_bytes dotted_name);

/* Appended to an escaped name until no other column has that name. No escape ends this way. */
#define SL_AVRO_NAME_TIEBREAK SL_LITERAL("_x00")

/* Adds the field name for one of `columns`, with SL_AVRO_NAME_TIEBREAK where it is needed. */
void sl_avro_add_field_name(sl_buffer *out, sl_columns columns, sl_bytes name);
