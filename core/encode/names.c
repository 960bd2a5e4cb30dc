#include "encode/names.h"

#include "base/text/identifier.h"

void sl_avro_add_namespace(sl_buffer *out, sl_bytes dotted_name) {
    size_t start = out->size;
    for (sl_bytes part; sl_bytes_split(&dotted_name, '.', &part);) {
        if (out->size > start)
            sl_buffer_add_char(out, '.');
        sl_identifier_add(out, part);
    }
}

void sl_avro_add_field_name(sl_buffer *out, sl_columns columns, sl_bytes name) {
    size_t start = out->size;
    sl_identifier_add(out, name);
    while (out->size - start != name.size &&
           sl_columns_find(columns, sl_bytes_after(sl_buffer_bytes(out), start)) != NULL)
        sl_buffer_add(out, SL_AVRO_NAME_TIEBREAK);
}
